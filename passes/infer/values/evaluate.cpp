#include "passes/infer/values/evaluate.h"

#include "passes/infer/values/integers.h"
#include "passes/infer/values/reals.h"

namespace shaper::values {
namespace {

bool is_real(TensorType type) { return type == TensorType::FLOAT32; }

Element limited(TensorType type, Element x, int64_t low, std::optional<int64_t> high) {
  x = binary(OpCode::MAXIMUM, type, x, whole(type, low));
  return high ? binary(OpCode::MINIMUM, type, x, whole(type, *high)) : x;
}

}  // namespace

Element whole(TensorType type, int64_t number) {
  return is_real(type) ? real(static_cast<float>(number)) : Element{.dim = number};
}

Element activate(schema::ActivationFunctionType activation, TensorType type, Element x) {
  using enum schema::ActivationFunctionType;
  constexpr int64_t six = 6;
  switch (activation) {
    case NONE: return x;
    case RELU: return limited(type, x, 0, {});
    case RELU6: return limited(type, x, 0, six);
    case RELU_N1_TO_1: return limited(type, x, -1, 1);
    default: return {};
  }
}

Element unary(OpCode code, TensorType type, Element x) {
  using enum OpCode;
  if (code == ZEROS_LIKE) return whole(type, 0);
  if (x.dim.is_unknown()) return {};
  switch (code) {
    case SQUARE: return binary(MUL, type, x, x);
    case RELU: return activate(schema::ActivationFunctionType::RELU, type, x);
    case RELU6: return activate(schema::ActivationFunctionType::RELU6, type, x);
    default:
      return is_real(type) ? real_unary(code, x) : Element{.dim = integer_unary(code, type, x.dim)};
  }
}

Element binary(OpCode code, TensorType type, Element a, Element b) {
  using enum OpCode;
  if (code == GREATER) return binary(LESS, type, b, a);
  if (code == GREATER_EQUAL) return binary(LESS_EQUAL, type, b, a);
  if (code == SQUARED_DIFFERENCE) return unary(SQUARE, type, binary(SUB, type, a, b));
  return is_real(type) ? real_binary(code, a, b)
                       : Element{.dim = integer_binary(code, type, a.dim, b.dim)};
}

Element cast(TensorType from, TensorType to, Element x) {
  if (from == to || x.dim.is_unknown()) return x;
  if (to == TensorType::BOOL) return binary(OpCode::NOT_EQUAL, from, x, whole(from, 0));
  if (is_real(to)) return to_real(exact(from, x.dim));
  if (!is_real(from)) return {.dim = wrap(to, exact(from, x.dim))};
  // Outside the target's range the conversion is undefined.
  const Dim truncated = truncate(x);
  const bool fits = integer_range(to).value_or(Range{}).contains(range(truncated));
  return fits || (is_index_type(to) && truncated.is_formula()) ? Element{.dim = truncated}
                                                               : Element{};
}

Element select(Element condition, Element a, Element b) {
  if (condition.dim.is_number()) return condition.dim == 0 ? b : a;
  if (a.identical(b)) return a;
  return a.scale == b.scale ? Element{.dim = choose(condition.dim, a.dim, b.dim), .scale = a.scale}
                            : Element{};
}

}  // namespace shaper::values
