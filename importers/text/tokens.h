#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/support/diagnostics.h"

namespace shaper::text {

struct Token {
  enum class Kind : uint8_t { word, label, buffer, number, string, hex, mark, end };

  Kind kind = Kind::end;
  std::string_view text;  ///< As written, quotes and sigil included.

  [[nodiscard]] bool is(std::string_view spelling) const { return text == spelling; }
};

/// `text` from its first token on.
std::string_view skip_blanks(std::string_view text);

/// A cursor over the tokens of a text model. Its errors name the line and column.
class Tokens {
 public:
  Tokens(std::string_view text, const Listener& listener);

  [[nodiscard]] const Token& peek() const { return tokens_[next_]; }
  [[nodiscard]] bool at(Token::Kind kind) const { return peek().kind == kind; }
  [[nodiscard]] std::span<const Token> rest() const { return std::span(tokens_).subspan(next_); }

  void tell_progress() const { listener_.progress("reading", next_, tokens_.size()); }

  const Token& take();
  const Token& take(Token::Kind kind, std::string_view what);
  bool accept(std::string_view spelling);
  void expect(std::string_view spelling);

  /// Calls `item` for each of a comma-separated list, up to and including `close`.
  void list(std::string_view close, const auto& item) {
    while (!accept(close)) {
      item();
      if (!accept(",") && !peek().is(close)) expected(fmt::format("',' or '{}'", close));
    }
  }

  int64_t integer(int64_t least, int64_t most);
  double real();
  /// The bytes of a quoted or hexadecimal string.
  std::string bytes();

  [[noreturn]] void expected(std::string_view what) const;
  [[noreturn]] void error(const Token& at, std::string_view message) const;

 private:
  [[nodiscard]] Token scan(std::string_view rest) const;

  const Listener& listener_;
  std::string_view text_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
};

}  // namespace shaper::text
