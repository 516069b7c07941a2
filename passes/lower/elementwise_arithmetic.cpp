// Elementwise arithmetic and logic in other operators.

#include "passes/lower/elementwise_arithmetic.h"

#include <cmath>

#include "passes/analysis/integer_bounds.h"
#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

constexpr float highest_power_multiplied_out = 64;

bool is_plain_number(Tensor tensor) {
  using enum TensorType;
  return !tensor.is_quantized() &&
         (tensor.type() == FLOAT32 || tensor.type() == INT32 || tensor.type() == INT64);
}

bool is_whole_number(float value) { return value == std::trunc(value); }

/// By squaring, for an exponent of at least 2.
Tensor multiplied_out(Patch& patch, Tensor base, int exponent) {
  const Tensor root = exponent < 4 ? base : multiplied_out(patch, base, exponent / 2);
  const Tensor square = patch.op(OpCode::MUL, {root, root});
  return exponent % 2 == 0 ? square : patch.op(OpCode::MUL, {square, base});
}

/// Null unless a few products and a root give it.
Tensor simple_power(Patch& patch, Tensor base, float exponent) {
  using enum OpCode;
  const float size = std::abs(exponent);
  if (!is_whole_number(2 * size) || size == 0 || size > highest_power_multiplied_out) return {};
  if (exponent == 1) return patch.op(MUL, {base, patch.scalar(1)});
  Tensor power = size < 2 ? base : multiplied_out(patch, base, static_cast<int>(size));
  if (!is_whole_number(size)) {
    const Tensor root = patch.op(SQRT, {base});
    power = size < 1 ? root : patch.op(MUL, {power, root});
  }
  return exponent < 0 ? patch.op(DIV, {patch.scalar(1), power}) : power;
}

std::optional<float> common_element(Tensor tensor) {
  const std::vector<float> elements = tensor.floats().value_or(std::vector<float>{});
  if (elements.empty() || std::ranges::count(elements, elements[0]) != std::ssize(elements))
    return std::nullopt;
  return elements[0];
}

}  // namespace

bool multiply_power_out(Patch& patch, Operator op) {
  const Tensor base = op[Role::left];
  const Tensor exponent = op[Role::right];
  const auto common = base.is_float() ? common_element(exponent) : std::nullopt;
  Tensor power = common ? simple_power(patch, base, *common) : Tensor{};
  if (!power) return false;
  if (exponent.rank() > 0 && !same_shape(base, op.result())) {
    const std::vector<float> ones(exponent.floats()->size(), 1);
    power = patch.op(OpCode::MUL, {power, patch.floats(exponent.dims(), ones)});
  }
  patch.replace(op.result(), power);
  return true;
}

// Beyond products and roots, x ^ y is EXP(y * LOG(x)). That holds for a negative x too, as NaN,
// unless y is whole.
void constant_exponent(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor base = op[Role::left];
  const Tensor exponent = op[Role::right];
  if (!base.is_float() || multiply_power_out(patch, op)) return;
  const auto elements = exponent.floats();
  if (!elements || std::ranges::any_of(*elements, is_whole_number)) return;
  patch.replace(op.result(), patch.op(EXP, {patch.op(MUL, {patch.op(LOG, {base}), exponent})}));
}

void constant_base(Patch& patch, Operator op) {
  using enum OpCode;
  auto bases = op[Role::left].floats();
  const auto has_logarithm = [](float base) { return base > 0 && std::isfinite(base); };
  if (!bases || !std::ranges::all_of(*bases, has_logarithm)) return;
  for (float& base : *bases) base = std::log(base);
  patch.replace(
      op.result(),
      patch.op(EXP,
               {patch.op(MUL, {op[Role::right], patch.floats(*op[Role::left].shape(), *bases)})}));
}

void square(Patch& patch, Operator op) {
  using enum OpCode;
  if (is_for_rank(patch) || !is_plain_number(op.result())) return;
  const Tensor root = op.is(SQUARE) ? op.operand(0) : patch.op(SUB, op.operands());
  patch.replace(op.result(), patch.op(MUL, {root, root}));
}

void rsqrt(Patch& patch, Operator op) {
  using enum OpCode;
  if (is_for_rank(patch) || !op.result().is_float()) return;
  patch.replace(op.result(), patch.op(DIV, {patch.scalar(1), patch.op(SQRT, {op[Role::input]})}));
}

void sign_change(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor x = op[Role::input];
  if (!lacks_kernel(patch) || !is_plain_number(x)) return;
  const Tensor negated = patch.op(MUL, {x, patch.scalar(-1, x.type())});
  patch.replace(op.result(), op.is(ABS) ? patch.op(MAXIMUM, {x, negated}) : negated);
}

void sign(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor x = op[Role::input];
  if (!is_plain_number(x)) return;
  const Tensor zero = patch.scalar(0, x.type());
  patch.replace(op.result(), patch.op(SUB, {patch.cast(patch.op(GREATER, {x, zero}), x.type()),
                                            patch.cast(patch.op(LESS, {x, zero}), x.type())}));
}

void rounding(Patch& patch, Operator op) {
  using enum OpCode;
  if (!lacks_kernel(patch) || !op.result().is_float()) return;
  if (op.is(FLOOR_DIV))
    return patch.replace(op.result(), patch.op(FLOOR, {patch.op(DIV, op.operands())}));
  patch.replace(op.result(), patch.op(NEG, {patch.op(FLOOR, {patch.op(NEG, op.operands())})}));
}

// DIV rounds towards 0, which is one too high where the rest and the divisor differ in sign.
void floor_division(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor x = op[Role::left];
  const Tensor by = op[Role::right];
  if (!lacks_kernel(patch) || !is_plain_number(x) || x.is_float()) return;
  const auto rest_after = [&](Tensor quotient) {
    return patch.op(SUB, {x, patch.op(MUL, {quotient, by})});
  };
  if (op.is(FLOOR_MOD)) return patch.replace(op.result(), rest_after(patch.op(FLOOR_DIV, {x, by})));
  const Tensor quotient = patch.op(DIV, {x, by});
  Tensor rest = rest_after(quotient);
  if (IntegerBounds().of(by).min < 0) rest = patch.op(MUL, {rest, patch.op(SIGN, {by})});
  const Tensor is_high = patch.op(LESS, {rest, patch.scalar(0, x.type())});
  patch.replace(op.result(), patch.op(SUB, {quotient, patch.cast(is_high, x.type())}));
}

void add_n(Patch& patch, Operator op) {
  const Tensors terms = op.operands();
  if (terms.size() < 2 || !is_plain_number(terms[0])) return;
  Tensor sum = terms[0];
  for (const Tensor term : std::span(terms).subspan(1)) sum = patch.op(OpCode::ADD, {sum, term});
  patch.replace(op.result(), sum);
}

}  // namespace shaper::lower
