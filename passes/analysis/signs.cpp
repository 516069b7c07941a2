#include "passes/analysis/signs.h"

#include <limits>

namespace shaper {
namespace {

/// Ordered by strength. Positive means at least the smallest normal number.
enum class Sign : uint8_t { any, not_negative, positive };

constexpr int most_producers_followed = 6;
constexpr size_t most_bytes_read_for_sign = 1 << 16;

Sign sign_of_constant(Tensor constant) {
  if (constant.buffer().size() > most_bytes_read_for_sign) return Sign::any;
  const std::vector<float> elements = *constant.floats();
  const auto all_reach = [&](float least) {
    return std::ranges::all_of(elements, [&](float element) { return element >= least; });
  };
  if (all_reach(std::numeric_limits<float>::min())) return Sign::positive;
  return all_reach(0) ? Sign::not_negative : Sign::any;
}

Sign sign_of(Tensor tensor, int depth);

Sign sign_before_activation(Operator op, int depth) {
  using enum OpCode;
  const auto operand = [&](size_t slot) { return sign_of(op.operand(slot), depth - 1); };
  switch (op.code()) {
    case ABS:
    case EXP:
    case LOGISTIC:
    case RELU:
    case RELU6:
    case SQUARE:
    case SQUARED_DIFFERENCE: return Sign::not_negative;
    case EXPAND_DIMS:
    case MAX_POOL_2D:
    case RESHAPE:
    case SQUEEZE:
    case TRANSPOSE: return operand(0);
    case MEAN:
    case SQRT:
    case SUM: return std::min(operand(0), Sign::not_negative);
    case MAXIMUM: return std::max(operand(0), operand(1));
    case ADD: {
      const auto [weaker, stronger] = std::minmax({operand(0), operand(1)});
      return weaker == Sign::any ? Sign::any : stronger;
    }
    case MUL:
      if (op.operand(0) == op.operand(1)) return Sign::not_negative;
      return std::min({operand(0), operand(1), Sign::not_negative});
    default: return Sign::any;
  }
}

Sign sign_of(Tensor tensor, int depth) {
  if (!tensor.is_float()) return Sign::any;
  if (tensor.is_plain_constant()) return sign_of_constant(tensor);
  const Operator op = tensor.producer();
  if (!op || depth == 0) return Sign::any;
  const bool clamps = op.activation() == Activation::RELU || op.activation() == Activation::RELU6;
  return std::max(sign_before_activation(op, depth), clamps ? Sign::not_negative : Sign::any);
}

}  // namespace

bool is_provably_positive(Tensor tensor) {
  return sign_of(tensor, most_producers_followed) == Sign::positive;
}

bool is_provably_not_negative(Tensor tensor) {
  return sign_of(tensor, most_producers_followed) != Sign::any;
}

}  // namespace shaper
