#include "importers/input_shapes.h"

#include <charconv>

#include "ir/lookup.h"
#include "ir/support/diagnostics.h"
#include "ir/tensor/constants.h"

namespace shaper {
namespace {

constexpr std::string_view example =
    "\n  hint: write '[1,224,224,3],[1]' or 'ids:[batch,seq],mask:[batch,seq]'";

template <class Number>
bool parse_number(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end();
}

std::vector<std::string_view> items_of(std::string_view list) {
  std::vector<std::string_view> items;
  for (const auto item : trimmed(list) | std::views::split(','))
    items.push_back(trimmed({item.begin(), item.end()}));
  return items;
}

std::vector<GivenSize> parse_sizes(std::string_view list) {
  std::vector<GivenSize> sizes;
  std::ranges::transform(items_of(list), std::back_inserter(sizes), parse_size);
  if (sizes.size() > max_rank)
    fail<BadRequest>("rank {} is above the limit of {}", sizes.size(), max_rank);
  return sizes;
}

Element parse_element(std::string_view text, TensorType type) {
  if (float real = 0; type == TensorType::FLOAT32 && parse_number(text, real))
    return {.dim = 1, .scale = real};
  if (type == TensorType::BOOL && (text == "true" || text == "false"))
    return {.dim = text == "true" ? 1 : 0};
  int64_t number = 0;
  const auto bounds = integer_range(type);
  if (!bounds || !parse_number(text, number) || !bounds->contains(number)) {
    fail<BadRequest>("cannot read {} as a value of {}", quote(text), name_of(type));
  }
  return {.dim = number};
}

/// Reads nested lists, and checks that they make a box.
class LiteralReader {
 public:
  LiteralReader(std::string_view text, TensorType type) : text_(text), rest_(text), type_(type) {}

  Literal run() {
    Dims nesting = items(0);
    if (!rest_.empty()) expected("','");
    // The outermost brackets are optional.
    if (nesting.size() > 1 && nesting[0] == 1) nesting.erase(nesting.begin());
    return {.elements = std::move(elements_), .nesting = std::move(nesting)};
  }

 private:
  [[noreturn]] void expected(std::string_view what) const {
    fail<BadRequest>("in the values {}: expected {} at {}", quote_shortened(text_), what,
                     rest_.empty() ? "the end" : quote_shortened(rest_));
  }

  bool accept(char mark) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(mark)) return false;
    rest_ = trimmed(rest_.substr(1));
    return true;
  }

  // This and the next return the shape of what they read.
  Dims items(size_t depth) {
    rest_ = trimmed(rest_);
    if (rest_.empty() || rest_.starts_with(']')) return {Dim(0)};
    Dims shape = item(depth);
    int64_t count = 1;
    for (; accept(','); ++count) {
      if (item(depth) != shape)
        fail<BadRequest>("in the values {}: the lists differ in length or depth",
                         quote_shortened(text_));
    }
    shape.insert(shape.begin(), count);
    return shape;
  }

  Dims item(size_t depth) {
    if (accept('[')) {
      if (depth == max_rank) expected("fewer brackets");
      Dims shape = items(depth + 1);
      if (!accept(']')) expected("',' or ']'");
      return shape;
    }
    const std::string_view word = rest_.substr(0, rest_.find_first_of(",[]"));
    elements_.push_back(parse_element(trimmed(word), type_));
    rest_.remove_prefix(word.size());
    return {};
  }

  std::string_view text_;
  std::string_view rest_;
  TensorType type_;
  Elements elements_;
};

/// Names may hold anything, brackets and commas too, so a shape is the first bracket that follows
/// a colon. One that starts the entry is a shape unless a name goes on behind it.
size_t find_shape(std::string_view entry) {
  size_t open = entry.find('[');
  const bool is_bracketed = open == 0;
  if (is_bracketed) {
    const std::string_view after =
        trimmed(entry.substr(std::min(entry.find(']'), entry.size() - 1) + 1));
    if (after.empty() || after.starts_with(',')) return 0;
  }
  while (open != std::string_view::npos && !trimmed(entry.substr(0, open)).ends_with(':'))
    open = entry.find('[', open + 1);
  return is_bracketed && open == std::string_view::npos ? 0 : open;
}

}  // namespace

GivenSize parse_size(std::string_view text) {
  if (text == "?" || text == "None" || text == "-1") return {};
  if (is_symbol_name(text)) return {.name = std::string(text)};
  int64_t number = 0;
  if (!parse_number(text, number) || !any_size.contains(number)) {
    fail<BadRequest>(
        "{} is not a dimension\n  a dimension is a number from 0 to {}, ?, None, -1, or a name "
        "that is not a "
        "Python "
        "keyword",
        quote(text), max_size);
  }
  return {.number = number};
}

Literal parse_literal(std::string_view text, TensorType type) {
  if (!fits_elements(type))
    fail<BadRequest>("an input of {} cannot be given values", name_of(type));
  return LiteralReader(text, type).run();
}

std::vector<InputShape> parse_input_shapes(std::string_view text) {
  std::vector<InputShape> shapes;
  for (std::string_view rest = trimmed(text); shapes.empty() || !rest.empty();) {
    const size_t open = find_shape(rest);
    const size_t close = rest.find(']', open);
    if (close == std::string_view::npos) {
      fail<BadRequest>("in the input shapes {}: expected [sizes] or name:[sizes] at {}{}",
                       quote(text), quote(rest), example);
    }
    std::string_view name = trimmed(rest.substr(0, open));
    name = trimmed(name.substr(0, name.size() - 1));
    shapes.push_back({.input = std::string(name),
                      .sizes = parse_sizes(rest.substr(open + 1, close - open - 1))});
    rest = trimmed(rest.substr(close + 1));
    if (rest.empty()) break;
    if (!rest.starts_with(','))
      fail<BadRequest>("in the input shapes {}: expected ',' at {}{}", quote(text), quote(rest),
                       example);
    rest = trimmed(rest.substr(1));
  }
  return shapes;
}

}  // namespace shaper
