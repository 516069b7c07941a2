#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>

namespace shaper {

struct Formula;
struct Symbol;

/// A closed interval. The extreme values of int64 stand for the infinities.
struct Range {
  static constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
  static constexpr int64_t highest = std::numeric_limits<int64_t>::max();

  int64_t min = lowest;
  int64_t max = highest;

  [[nodiscard]] bool contains(int64_t value) const { return min <= value && value <= max; }
  [[nodiscard]] bool contains(Range other) const { return min <= other.min && other.max <= max; }
  friend bool operator==(Range, Range) = default;
};

/// The formats store sizes as int32.
inline constexpr int64_t max_size = std::numeric_limits<int32_t>::max();
inline constexpr Range any_size{.min = 0, .max = max_size};

/// An integer: a number, a number plus an interned formula, or unknown.
///
/// Formulas are canonical, so `==` is cheap and true only of values that are always equal. Unknown
/// behaves as NaN does: it absorbs arithmetic and equals nothing. Overflow, division by zero and a
/// formula that outgrows its budget all give unknown.
class Dim {
 public:
  constexpr Dim() = default;
  constexpr Dim(int64_t number) : offset_(number) {}  // NOLINT(*-explicit-*): numbers are Dims.
  constexpr Dim(const Formula& formula, int64_t offset) : offset_(offset), formula_(&formula) {}
  static Dim unknown() { return {unknown_formula, 0}; }

  [[nodiscard, gnu::always_inline]] bool is_number() const { return formula_ == nullptr; }
  [[nodiscard, gnu::always_inline]] bool is_unknown() const { return formula_ == &unknown_formula; }
  [[nodiscard]] bool is_formula() const { return !is_number() && !is_unknown(); }
  [[nodiscard]] std::optional<int64_t> number() const {
    return is_number() ? std::optional(offset_) : std::nullopt;
  }
  /// The constant term, which is all there is to a number.
  [[nodiscard]] int64_t offset() const { return offset_; }
  [[nodiscard]] const Formula* formula() const { return formula_; }

  /// Like `==`, but unknown is identical to unknown.
  [[nodiscard, gnu::always_inline]] bool identical(Dim other) const {
    return offset_ == other.offset_ && formula_ == other.formula_;
  }
  friend bool operator==(Dim a, Dim b) { return a.identical(b) && !a.is_unknown(); }

 private:
  static const Formula unknown_formula;

  int64_t offset_ = 0;
  const Formula* formula_ = nullptr;
};

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator-(Dim a);
/// For two that are not both numbers.
Dim multiply_out(Dim a, Dim b);
inline Dim operator*(Dim a, Dim b) {
  if (!a.is_number() || !b.is_number()) return multiply_out(a, b);
  int64_t product = 0;
  return __builtin_mul_overflow(a.offset(), b.offset(), &product) ? Dim::unknown() : product;
}

/// Division and remainder as Python has them.
Dim floor_div(Dim a, Dim b);
Dim floor_mod(Dim a, Dim b);
Dim ceil_div(Dim a, Dim b);
/// Division as C has it.
Dim truncating_div(Dim a, Dim b);

Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
inline Dim clamp(Dim value, Dim low, Dim high) { return min(max(value, low), high); }
/// The size that two compatible sizes broadcast to. It is not their maximum: 0 with 1 is 0.
Dim broadcast(Dim a, Dim b);
/// Whether `whole` is a broadcast of `size` with others, which shows the two to be compatible.
bool is_broadcast_of(Dim whole, Dim size);

/// 1 where `a < b`, and 0 elsewhere.
inline Dim is_less(Dim a, Dim b) { return clamp(b - a, 0, 1); }
/// `a` where `flag` is 1, and `b` where it is 0.
Dim choose(Dim flag, Dim a, Dim b);

/// Bounds that hold for all values that the symbols may take; not always the tightest.
Range range(Dim dim);

/// The least common multiple of the numbers that `dim` divides by; nothing if above `limit`.
std::optional<int64_t> period(Dim dim, int64_t limit);
/// The largest magnitude among the coefficients, the constant term apart.
int64_t largest_coefficient(Dim dim);

/// Whether `dim` is a number plus multiples of symbols.
bool is_linear(Dim dim);

/// The symbol that `dim` is, if it is nothing more.
Symbol* as_symbol(Dim dim);
/// Whether `test` holds for some symbol in `dim`.
bool any_symbol(Dim dim, const std::function<bool(Symbol&)>& test);
void for_each_symbol(Dim dim, const std::function<void(Symbol&)>& visit);
/// `dim` with each symbol replaced, simplified anew.
Dim substitute(Dim dim, const std::function<Dim(Symbol&)>& replacement);

/// A Python expression; `?` for unknown.
std::string to_string(Dim dim);

}  // namespace shaper
