#include "passes/infer/values/integers.h"

#include "ir/formula/condition.h"
#include "ir/formula/symbol.h"

namespace shaper::values {
namespace {

using enum OpCode;

/// A formula wraps in earnest if it can do so at sizes below this.
constexpr int64_t everyday_size = 2048;

bool has_value_symbol(Dim dim) { return any_symbol(dim, &Symbol::is_value); }

bool fits(TensorType type, Dim value) {
  return integer_range(type).value_or(Range{}).contains(range(value));
}

Dim is_equal(Dim a, Dim b) {
  const Answer answer = decide(equal(a, b));
  if (answer != Answer::unknown) return answer == Answer::yes ? 1 : 0;
  return 1 - min(max(a - b, b - a), 1);
}

Dim compare_less(Dim a, Dim b) {
  const Answer answer = decide(at_least(a, b));
  return answer == Answer::unknown ? is_less(a, b) : Dim(answer == Answer::no ? 1 : 0);
}

/// ADD, SUB and MUL commute with wrapping, so their operands need not be exact.
Dim ring_operation(OpCode code, Dim a, Dim b) {
  if (a.is_number() && b.is_number()) {
    const auto x = static_cast<uint64_t>(a.offset());
    const auto y = static_cast<uint64_t>(b.offset());
    return static_cast<int64_t>(code == MUL ? x * y : x + (code == ADD ? y : -y));
  }
  if (code == MUL) return a * b;
  return code == ADD ? a + b : a - b;
}

Dim power(TensorType type, Dim base, Dim exponent) {
  constexpr int64_t most = 64;
  if (!exponent.is_number() || exponent.offset() < 0 || exponent.offset() > most)
    return Dim::unknown();
  Dim result = 1;
  for (int64_t i = 0; i < exponent.offset(); ++i) result = integer_binary(MUL, type, result, base);
  return result;
}

Dim right_shift(TensorType type, Dim a, Dim bits) {
  const auto most = static_cast<int64_t>(std::min<size_t>(8 * byte_width(type), 63));
  if (!bits.is_number() || bits.offset() < 0 || bits.offset() >= most) return Dim::unknown();
  return floor_div(a, int64_t{1} << bits.offset());
}

}  // namespace

Dim wrap(TensorType type, Dim value) {
  if (type == TensorType::INT64 || value.is_unknown() || fits(type, value)) return value;
  const auto [least, most] = integer_range(type).value_or(Range{.min = 0, .max = 1});
  if (type == TensorType::INT32 && value.is_formula()) {
    if (has_value_symbol(value)) return value;
    const Dim reach =
        Dim(largest_coefficient(value)) * everyday_size + max(value.offset(), -Dim(value.offset()));
    if (proven(at_most(reach, most))) return value;
  }
  return floor_mod(value - least, most - least + 1) + least;
}

Dim exact(TensorType type, Dim value) {
  return value.is_formula() && !fits(type, value) && has_value_symbol(value) ? Dim::unknown()
                                                                             : value;
}

Dim integer_unary(OpCode code, TensorType type, Dim x) {
  switch (code) {
    case NEG: return integer_binary(SUB, type, 0, x);
    case ABS: return wrap(type, max(exact(type, x), -x));
    case SIGN: return clamp(exact(type, x), -1, 1);
    case LOGICAL_NOT: return 1 - x;
    default: return Dim::unknown();
  }
}

Dim integer_binary(OpCode code, TensorType type, Dim a, Dim b) {
  if (code == ADD || code == SUB || code == MUL) return wrap(type, ring_operation(code, a, b));
  a = exact(type, a);
  b = exact(type, b);
  switch (code) {
    case DIV: return wrap(type, truncating_div(a, b));
    case FLOOR_DIV: return wrap(type, floor_div(a, b));
    case FLOOR_MOD: return floor_mod(a, b);
    case POW: return power(type, a, b);
    case MINIMUM: return min(a, b);
    case MAXIMUM: return max(a, b);
    case LOGICAL_AND: return a == 0 || b == 0 ? 0 : min(a, b);
    case LOGICAL_OR: return a == 1 || b == 1 ? 1 : max(a, b);
    case LESS: return compare_less(a, b);
    case LESS_EQUAL: return 1 - compare_less(b, a);
    case EQUAL: return is_equal(a, b);
    case NOT_EQUAL: return 1 - is_equal(a, b);
    case RIGHT_SHIFT: return right_shift(type, a, b);
    case BITWISE_XOR:
      return a.is_number() && b.is_number() ? Dim(a.offset() ^ b.offset()) : Dim::unknown();
    default: return Dim::unknown();
  }
}

}  // namespace shaper::values
