#pragma once

#include <map>
#include <string_view>

#include "importers/text/tokens.h"
#include "ir/module.h"

namespace shaper::text {

/// Reads constants, and keeps track of the buffers that have a label.
class LiteralReader {
 public:
  LiteralReader(Tokens& tokens, Module& module) : tokens_(tokens), module_(module) {}

  [[nodiscard]] bool at_literal() const;
  TensorType type();
  /// `i32(7)`, `i32[1,2]` or `f32[2,2]{...}`: sets the value's type, shape and buffer.
  void literal(Value& value);
  /// `@label`, or a string of bytes.
  BufferId data();
  /// What follows the word `buffer`.
  void define_buffer();
  /// Refuses a label that was used but never defined.
  void finish() const;

 private:
  struct Label {
    BufferId buffer;
    const Token* undefined_at = nullptr;
  };

  Label& label();
  [[nodiscard]] bool at_shape() const;
  /// A list up to `close`, as the bytes of a buffer; adds to `count`.
  std::string elements(TensorType type, std::string_view close, size_t& count);
  BufferId shaped_data(TensorType type, size_t count);
  std::span<uint8_t> generate(TensorType type, size_t count);

  Tokens& tokens_;
  Module& module_;
  std::map<std::string_view, Label> labels_;
  size_t generated_ = 0;
};

}  // namespace shaper::text
