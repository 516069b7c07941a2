#include "importers/text/tokens.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace shaper::text {
namespace {

using Kind = Token::Kind;

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// The length of the name or number that goes on from `start`. An exponent may have a sign.
size_t name_length(std::string_view text, size_t start, bool is_number) {
  size_t end = start;
  while (end < text.size() &&
         (is_name_character(text[end]) || (is_number && (text[end] == '-' || text[end] == '+') &&
                                           (text[end - 1] == 'e' || text[end - 1] == 'E')))) {
    ++end;
  }
  return end;
}

template <class Number, class... Base>
bool parse(std::string_view text, Number& number, Base... base) {
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc{} && end == text.data() + text.size();
}

}  // namespace

std::string_view skip_blanks(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with('#')) return text;
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
}

Tokens::Tokens(std::string_view text, const Listener& listener) : listener_(listener), text_(text) {
  listener.begin("reading");
  for (text = skip_blanks(text); !text.empty(); text = skip_blanks(text)) {
    tokens_.push_back(scan(text));
    text.remove_prefix(tokens_.back().text.size());
  }
  tokens_.push_back({.text = text});
}

Token Tokens::scan(std::string_view rest) const {
  const char first = rest[0];
  const char second = rest.size() > 1 ? rest[1] : '\0';
  if (first == '"' || (first == 'x' && second == '"')) {
    size_t end = rest.find('"') + 1;
    while (end < rest.size() && rest[end] != '"' && rest[end] != '\n')
      end += rest[end] == '\\' ? 2U : 1U;
    if (end >= rest.size() || rest[end] != '"') error({.text = rest}, "this string is not closed");
    return {first == 'x' ? Kind::hex : Kind::string, rest.substr(0, end + 1)};
  }
  if (is_digit(first) || (first == '-' && is_name_character(second))) {
    return {Kind::number, rest.substr(0, name_length(rest, 1, true))};
  }
  if ((first == '%' || first == '@') && is_name_character(second)) {
    return {first == '%' ? Kind::label : Kind::buffer, rest.substr(0, name_length(rest, 1, false))};
  }
  if (is_name_character(first)) return {Kind::word, rest.substr(0, name_length(rest, 1, false))};
  if (std::ispunct(static_cast<unsigned char>(first)) == 0) {
    error({.text = rest}, fmt::format("the byte {} may only stand in a string or a comment",
                                      quote(rest.substr(0, 1))));
  }
  return {Kind::mark, rest.substr(0, rest.starts_with("->") ? 2 : 1)};
}

const Token& Tokens::take() {
  if (at(Kind::end)) expected("more");
  return tokens_[next_++];
}

const Token& Tokens::take(Kind kind, std::string_view what) {
  if (!at(kind)) expected(what);
  return take();
}

bool Tokens::accept(std::string_view spelling) {
  if (!peek().is(spelling)) return false;
  take();
  return true;
}

void Tokens::expect(std::string_view spelling) {
  if (!accept(spelling)) expected(quote(spelling));
}

int64_t Tokens::integer(int64_t least, int64_t most) {
  int64_t value = 0;
  if (peek().is("true") || peek().is("false")) {
    value = peek().is("true") ? 1 : 0;
  } else if (!parse(peek().text, value)) {
    expected("an integer");
  }
  if (value < least || value > most) expected(fmt::format("an integer from {} to {}", least, most));
  take();
  return value;
}

double Tokens::real() {
  double value = 0;
  if (!parse(peek().text, value)) expected("a number");
  take();
  return value;
}

std::string Tokens::bytes() {
  if (!at(Kind::string) && !at(Kind::hex)) expected("a string");
  const Token& token = take();
  std::string_view rest = token.text.substr(token.text.find('"') + 1);
  rest.remove_suffix(1);
  const auto next = [&](size_t count) {
    const std::string_view part = rest.substr(0, count);
    rest.remove_prefix(part.size());
    return part;
  };
  const auto hex_byte = [&] {
    uint8_t byte = 0;
    const std::string_view digits = next(2);
    if (digits.size() != 2 || !parse(digits, byte, 16))
      error({.text = digits}, "expected two hexadecimal digits");
    return static_cast<char>(byte);
  };
  std::string result;
  while (token.kind == Kind::hex && !rest.empty()) result += hex_byte();
  while (!rest.empty()) {
    if (const char c = next(1)[0]; c != '\\') {
      result += c;
    } else if (const std::string_view escape = next(1); escape == "x") {
      result += hex_byte();
    } else if (escape == "n" || escape == "\\" || escape == "\"") {
      result += escape == "n" ? '\n' : escape[0];
    } else {
      error({.text = escape}, R"(the escapes are \n, \\, \" and \x with two digits)");
    }
  }
  return result;
}

void Tokens::expected(std::string_view what) const {
  constexpr size_t longest_shown = 40;
  error(peek(), fmt::format("expected {}, found {}", what,
                            at(Kind::end) ? "the end of the file"
                                          : quote(peek().text.substr(0, longest_shown))));
}

void Tokens::error(const Token& at, std::string_view message) const {
  const std::string_view before(text_.begin(), at.text.begin());
  fail("line {}, column {}: {}", std::ranges::count(before, '\n') + 1,
       before.size() - (before.rfind('\n') + 1) + 1, message);
}

}  // namespace shaper::text
