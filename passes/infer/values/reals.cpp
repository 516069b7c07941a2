#include "passes/infer/values/reals.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "ir/formula/symbol.h"
#include "passes/infer/values/integers.h"

namespace shaper::values {
namespace {

using enum OpCode;

/// Floats hold every integer up to this.
constexpr int64_t exact_limit = int64_t{1} << 24U;
constexpr int64_t largest_denominator = 4096;
/// A product with a longer factor than this rounds at everyday sizes.
constexpr uint64_t largest_odd_factor = 63;

struct Fraction {
  Dim numerator;
  int64_t denominator = 1;

  /// Otherwise the float is the nearest one to this quotient.
  [[nodiscard]] bool is_exact() const {
    return std::has_single_bit(static_cast<uint64_t>(denominator));
  }
};

std::optional<Fraction> fraction_of(Element x) {
  if (x.dim.is_unknown() || !(std::abs(x.scale) <= exact_limit)) return std::nullopt;
  for (int64_t denominator = 1; denominator <= largest_denominator; denominator *= 2) {
    const double scaled = x.scale * static_cast<double>(denominator);
    if (scaled == std::floor(scaled))
      return Fraction{x.dim * static_cast<int64_t>(scaled), denominator};
  }
  const double inverse = std::round(1 / x.scale);
  if (inverse < 1 || inverse > largest_denominator || 1 / inverse != x.scale) return std::nullopt;
  return Fraction{x.dim, static_cast<int64_t>(inverse)};
}

Element element_of(Fraction x) {
  if (x.numerator.is_unknown() || x.denominator > largest_denominator) return {};
  const auto denominator = static_cast<double>(x.denominator);
  if (const auto number = x.numerator.number())
    return real(static_cast<float>(static_cast<double>(*number) / denominator));
  const auto factor = static_cast<uint64_t>(largest_coefficient(x.numerator));
  const bool is_short =
      factor >> std::countr_zero(factor) <= largest_odd_factor &&
      Range{.min = -exact_limit / 2, .max = exact_limit / 2}.contains(x.numerator.offset());
  return is_short ? Element{.dim = x.numerator, .scale = 1 / denominator} : Element{};
}

Element truth(bool holds) { return {.dim = holds ? 1 : 0}; }

Element on_numbers(OpCode code, float a, float b) {
  switch (code) {
    case ADD: return real(a + b);
    case SUB: return real(a - b);
    case MUL: return real(a * b);
    case DIV: return real(a / b);
    case FLOOR_DIV: return real(static_cast<float>(std::floor(static_cast<double>(a) / b)));
    case MINIMUM: return std::isunordered(a, b) ? Element{} : real(std::min(a, b));
    case MAXIMUM: return std::isunordered(a, b) ? Element{} : real(std::max(a, b));
    case LESS: return truth(a < b);
    case LESS_EQUAL: return truth(a <= b);
    case EQUAL: return truth(a == b);
    case NOT_EQUAL: return truth(a != b);
    case FLOOR_MOD: {
      const float remainder = std::fmod(a, b);
      return real(remainder != 0 && (b < 0) != (remainder < 0) ? remainder + b : remainder);
    }
    default: return {};
  }
}

Element on_fractions(OpCode code, Fraction a, Fraction b) {
  const int64_t denominator = std::max(a.denominator, b.denominator);
  const Dim x = a.numerator * (denominator / a.denominator);
  const Dim y = b.numerator * (denominator / b.denominator);
  switch (code) {
    case MUL: return element_of({a.numerator * b.numerator, a.denominator * b.denominator});
    case DIV: return y.is_number() && y.offset() > 0 ? element_of({x, y.offset()}) : Element{};
    case FLOOR_DIV: return element_of({floor_div(x, y)});
    case ADD:
    case SUB:
    case MINIMUM:
    case MAXIMUM:
    case FLOOR_MOD: return element_of({integer_binary(code, TensorType::INT64, x, y), denominator});
    case LESS:
    case LESS_EQUAL:
    case EQUAL:
    case NOT_EQUAL: return {.dim = integer_binary(code, TensorType::INT64, x, y)};
    default: return {};
  }
}

Element on_number(OpCode code, float x) {
  switch (code) {
    case NEG: return real(-x);
    case ABS: return real(std::abs(x));
    case FLOOR: return real(std::floor(x));
    case CEIL: return real(std::ceil(x));
    case ROUND: return real(std::nearbyint(x));
    case SQRT: return real(std::sqrt(x));
    default: return {};
  }
}

}  // namespace

std::optional<float> real_number(Element x) {
  if (!x.dim.is_number()) return std::nullopt;
  return static_cast<float>(static_cast<double>(x.dim.offset()) * x.scale);
}

Element to_real(Dim integer) {
  if (const auto number = integer.number()) return real(static_cast<float>(*number));
  const bool is_small = Range{.min = -exact_limit, .max = exact_limit}.contains(range(integer));
  return is_small || !any_symbol(integer, &Symbol::is_value) ? element_of({integer}) : Element{};
}

Dim truncate(Element x) {
  if (const auto number = real_number(x)) {
    constexpr float beyond_int64 = 0x1p63F;
    return std::abs(*number) < beyond_int64 ? Dim(static_cast<int64_t>(*number)) : Dim::unknown();
  }
  const auto fraction = fraction_of(x);
  return fraction ? truncating_div(fraction->numerator, fraction->denominator) : Dim::unknown();
}

Element real_unary(OpCode code, Element x) {
  if (const auto number = real_number(x)) return on_number(code, *number);
  const auto fraction = fraction_of(x);
  if (!fraction) return {};
  const auto [n, d] = *fraction;
  switch (code) {
    case NEG: return element_of({-n, d});
    case ABS: return element_of({max(n, -n), d});
    case FLOOR: return element_of({floor_div(n, d)});
    case CEIL: return element_of({ceil_div(n, d)});
    // Two half steps that break a tie in opposite ways, so that it goes to the even side.
    case ROUND:
      return element_of({d == 1 ? n : floor_div(2 * n + d, 4 * d) + ceil_div(2 * n - d, 4 * d)});
    default: return {};
  }
}

Element real_binary(OpCode code, Element a, Element b) {
  const auto x = real_number(a);
  const auto y = real_number(b);
  if (x && y) return on_numbers(code, *x, *y);
  const auto p = fraction_of(a);
  const auto q = fraction_of(b);
  return p && q && p->is_exact() && q->is_exact() ? on_fractions(code, *p, *q) : Element{};
}

}  // namespace shaper::values
