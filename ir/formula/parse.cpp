#include "ir/formula/parse.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <optional>

#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

constexpr int max_depth = 64;

class Parser {
 public:
  Parser(std::string_view text, const NameLookup& lookup)
      : text_(text), rest_(text), lookup_(lookup) {}

  std::vector<Condition> conditions() {
    std::vector<Condition> result;
    for (bool more = true; more; more = accept(",") || accept("and ")) {
      const size_t before = result.size();
      for (Dim left = sum(); const auto condition = comparison(left);) result.push_back(*condition);
      if (result.size() == before) expected("a comparison, such as <= or ==");
    }
    if (!rest_.empty()) expected("the end");
    return result;
  }

  Dim formula() {
    const Dim value = sum();
    if (!rest_.empty()) expected("the end");
    return value;
  }

  bool holds() {
    std::vector<Condition> alternatives;
    for (bool more = true; more; more = accept("or ")) {
      Dim left = sum();
      if (accept("in ")) {
        for (const Dim each : arguments()) alternatives.push_back(equal(left, each));
      } else if (const auto condition = comparison(left)) {
        alternatives.push_back(*condition);
      } else {
        expected("a comparison, such as <= or ==");
      }
    }
    if (!rest_.empty()) expected("the end");
    return std::ranges::any_of(alternatives, proven);
  }

 private:
  [[noreturn]] void expected(std::string_view what) const {
    fail<BadRequest>("in {}: expected {} at {}", quote(text_), what,
                     rest_.empty() ? "the end" : quote(rest_));
  }

  void skip_blanks() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) expected(quote(token));
  }

  /// Leaves the right side in `left`, for the next comparison of a chain.
  std::optional<Condition> comparison(Dim& left) {
    const Dim a = left;
    if (accept("==")) return equal(a, left = sum());
    if (accept("!=")) return not_equal(a, left = sum());
    if (accept("<=")) return at_most(a, left = sum());
    if (accept(">=")) return at_least(a, left = sum());
    if (accept("<")) return at_most(a + 1, left = sum());
    if (accept(">")) return at_least(a - 1, left = sum());
    return std::nullopt;
  }

  Dim sum() {
    for (Dim value = product();;) {
      if (accept("+")) {
        value = value + product();
      } else if (accept("-")) {
        value = value - product();
      } else if (value.is_unknown()) {
        fail<BadRequest>("{} overflows, divides by zero or is too long", quote(text_));
      } else {
        return value;
      }
    }
  }

  Dim product() {
    for (Dim value = nested_factor();;) {
      if (accept("*")) {
        value = value * nested_factor();
      } else if (accept("//")) {
        value = floor_div(value, divisor());
      } else if (accept("%")) {
        value = floor_mod(value, divisor());
      } else {
        return value;
      }
    }
  }

  Dim divisor() {
    const Dim value = nested_factor();
    if (value == 0) fail<BadRequest>("{} divides by zero", quote(text_));
    return value;
  }

  Dim nested_factor() {
    if (++depth_ > max_depth) expected("less nesting");
    const Dim value = factor();
    --depth_;
    return value;
  }

  Dim factor() {
    if (accept("-")) return -nested_factor();
    if (accept("(")) {
      const Dim value = sum();
      expect(")");
      return value;
    }
    const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, in_word));
    int64_t number = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
    if (word.empty() || (end != word.begin() && (end != word.end() || error != std::errc{}))) {
      expected("a number or a name");
    }
    rest_.remove_prefix(word.size());
    if (end == word.end()) return number;
    if (word != "min" && word != "max" && word != "broadcast") return lookup_(word);
    const std::vector<Dim> values = arguments();
    return std::accumulate(values.begin() + 1, values.end(), values[0],
                           [&](Dim a, Dim b) { return call(word, a, b); });
  }

  /// Two or more, in parentheses.
  std::vector<Dim> arguments() {
    expect("(");
    std::vector<Dim> values{sum()};
    expect(",");
    for (bool more = true; more; more = accept(",")) values.push_back(sum());
    expect(")");
    return values;
  }

  [[nodiscard]] Dim call(std::string_view function, Dim a, Dim b) const {
    if (function != "broadcast") return function == "min" ? min(a, b) : max(a, b);
    if (decide(broadcasts(a, b)) == Answer::no)
      fail<BadRequest>("in {}: {} and {} do not broadcast", quote(text_), to_string(a),
                       to_string(b));
    return broadcast(a, b);
  }

  std::string_view text_;
  std::string_view rest_;
  const NameLookup& lookup_;
  int depth_ = 0;
};

}  // namespace

std::vector<Condition> parse_conditions(std::string_view text, const NameLookup& lookup) {
  return Parser(text, lookup).conditions();
}

Dim parse_formula(std::string_view text, const NameLookup& lookup) {
  return Parser(text, lookup).formula();
}

bool condition_holds(std::string_view text, const NameLookup& lookup) {
  return Parser(text, lookup).holds();
}

}  // namespace shaper
