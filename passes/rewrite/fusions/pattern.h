#pragma once

// Patterns of FLOAT32 arithmetic, written as the formulas that they stand for:
//
//   static const Pattern silu = x * op(LOGISTIC, {x});
//
// `+` and `*` match their operands in either order, and `a | b` matches either. An operator with a
// fused activation is another function, so only the root may have one. What a pattern matches may
// have other readers: those keep the nodes that they need when the root is replaced.

#include <absl/functional/function_ref.h>

#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/handles.h"

namespace shaper::rewrite::patterns {

/// Matches any FLOAT32 tensor, but the same one wherever a pattern mentions it.
struct Slot {
  size_t index;
};

/// The input of a formula. The other slots of a pattern count from 1.
inline constexpr Slot x{0};

/// What the slots stand for. A slot that only another alternative mentions is null.
class Match {
 public:
  Tensor operator[](Slot slot) const { return tensors_.at(slot.index); }
  Tensor& operator[](Slot slot) { return tensors_.at(slot.index); }

 private:
  std::array<Tensor, 8> tensors_;
};

class Pattern {
 public:
  struct Term;

  Pattern(Slot slot);  // NOLINT(*-explicit-*): slots and numbers are patterns.
  /// A constant with just this element. Its rank is free, so check the shape of the result.
  Pattern(float number);  // NOLINT(*-explicit-*)
  explicit Pattern(Term term);

  [[nodiscard]] const Term& term() const { return *term_; }

 private:
  std::shared_ptr<const Term> term_;
};

/// The first result of an operator whose leading operands match.
Pattern op(OpCode code, std::vector<Pattern> operands);
/// The same for a TensorFlow operator, custom or Flex.
Pattern tensorflow(std::string_view name, std::vector<Pattern> operands);
/// What matches `pattern` and then passes `test`.
Pattern where(const Pattern& pattern, bool (*test)(Tensor));
/// What matches `pattern`, kept in `slot`.
Pattern named(Slot slot, const Pattern& pattern);
Pattern constant(Slot slot);
/// A number that converters round to a few digits.
Pattern about(float number);
/// Any way to write a square.
Pattern square(const Pattern& base);
/// Any way to write a square root.
Pattern root(const Pattern& radicand);
/// Any way to write the reciprocal of a square root.
Pattern inverse_root(const Pattern& radicand);
/// Three factors, grouped in any way.
Pattern product(const Pattern& a, const Pattern& b, const Pattern& c);

Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);
Pattern operator|(const Pattern& a, const Pattern& b);

/// The first way in which the result of `op` matches that `accept` agrees to. The activation of
/// `op` is left to the caller.
std::optional<Match> find(const Pattern& pattern, Operator op,
                          absl::FunctionRef<bool(const Match&)> accept);

/// Whether `value` is `wanted` to five digits.
bool is_about(float value, float wanted);

}  // namespace shaper::rewrite::patterns
