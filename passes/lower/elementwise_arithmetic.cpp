// Elementwise arithmetic and logic in other operators.

#include <cmath>

#include "passes/lower/lowering.h"
#include "passes/lower/speller.h"

namespace shaper {
namespace {

constexpr float highest_power_multiplied_out = 64;

bool is_plain_number(Tensor tensor) {
  using enum TensorType;
  return !tensor.is_quantized() &&
         (tensor.type() == FLOAT32 || tensor.type() == INT32 || tensor.type() == INT64);
}

bool is_whole_number(float value) { return value == std::trunc(value); }

/// By squaring, for an exponent of at least 2.
Tensor multiplied_out(Speller& s, Tensor base, int exponent) {
  const Tensor root = exponent < 4 ? base : multiplied_out(s, base, exponent / 2);
  const Tensor square = s(OpCode::MUL, {root, root});
  return exponent % 2 == 0 ? square : s(OpCode::MUL, {square, base});
}

/// Null unless a few products or a root give it.
Tensor simple_power(Speller& s, Tensor base, float exponent) {
  using enum OpCode;
  const float size = std::abs(exponent);
  const bool is_product =
      is_whole_number(size) && size >= 1 && size <= highest_power_multiplied_out;
  if (!(is_product || (size == 0.5F && s.has({SQRT}))) || (exponent < 0 && !s.has({DIV})))
    return {};
  if (exponent == 1) return s(MUL, {base, s.number(1)});
  Tensor power = base;
  if (size != 1)
    power = is_product ? multiplied_out(s, base, static_cast<int>(size)) : s(SQRT, {base});
  return exponent < 0 ? s(DIV, {s.number(1), power}) : power;
}

std::optional<float> common_element(Tensor tensor) {
  const std::vector<float> elements = tensor.floats().value_or(std::vector<float>{});
  if (elements.empty() || std::ranges::count(elements, elements[0]) != std::ssize(elements))
    return std::nullopt;
  return elements[0];
}

}  // namespace

// Beyond products and roots, x ^ y is EXP(y * LOG(x)). That holds for a negative x too, as NaN,
// unless y is whole.
bool lower_constant_exponent(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  const Tensor base = op[Role::left];
  const Tensor exponent = op[Role::right];
  if (!base.is_float() || !exponent.is_float() || !exponent.is_plain_constant() || !s.has({MUL}))
    return false;
  if (const auto common = common_element(exponent)) {
    if (const Tensor power = simple_power(s, base, *common)) {
      if (exponent.shape()->empty() || same_shape(base, op.result())) return s.finish(power);
      const std::vector<float> ones(exponent.floats()->size(), 1);
      return s.finish(s(MUL, {power, editor.floats(*exponent.shape(), ones)}));
    }
  }
  if (std::ranges::any_of(*exponent.floats(), is_whole_number) || !s.has({EXP, LOG})) return false;
  return s.finish(s(EXP, {s(MUL, {s(LOG, {base}), exponent})}));
}

bool lower_constant_base(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  auto bases = op[Role::left].floats();
  const auto has_logarithm = [](float base) { return base > 0 && std::isfinite(base); };
  if (!bases || !std::ranges::all_of(*bases, has_logarithm) || !s.has({EXP, MUL})) return false;
  for (float& base : *bases) base = std::log(base);
  return s.finish(
      s(EXP, {s(MUL, {op[Role::right], editor.floats(*op[Role::left].shape(), *bases)})}));
}

bool lower_square(Editor& editor, Operator op, const Obstacle& obstacle) {
  using enum OpCode;
  Speller s(editor, op);
  if (obstacle.kind == Obstacle::Kind::rank || !is_plain_number(op.result()) ||
      !s.has({SUB, MUL}, op.result().type()))
    return false;
  const Tensor root = op.is(SQUARE) ? op.operand(0) : s(SUB, op.operands());
  return s.finish(s(MUL, {root, root}));
}

bool lower_rsqrt(Editor& editor, Operator op, const Obstacle& obstacle) {
  using enum OpCode;
  Speller s(editor, op);
  if (obstacle.kind == Obstacle::Kind::rank || !op.result().is_float() || !s.has({SQRT, DIV}))
    return false;
  return s.finish(s(DIV, {s.number(1), s(SQRT, {op[Role::input]})}));
}

bool lower_sign_change(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  const Tensor x = op[Role::input];
  if (!s.lacks_kernel() || !is_plain_number(x) ||
      !s.has({MUL, op.is(ABS) ? MAXIMUM : MUL}, x.type()))
    return false;
  const Tensor negated = s(MUL, {x, s.number(-1, x.type())});
  return s.finish(op.is(ABS) ? s(MAXIMUM, {x, negated}) : negated);
}

bool lower_sign(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  const Tensor x = op[Role::input];
  if (!is_plain_number(x) || !s.has({GREATER, LESS, SUB}, x.type()) ||
      !s.has({CAST}, TensorType::BOOL))
    return false;
  const Tensor zero = s.number(0, x.type());
  return s.finish(
      s(SUB, {s.cast(s(GREATER, {x, zero}), x.type()), s.cast(s(LESS, {x, zero}), x.type())}));
}

bool lower_rounding(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  if (!s.lacks_kernel() || !op.result().is_float() || !s.has({FLOOR, op.is(CEIL) ? NEG : DIV}))
    return false;
  if (op.is(FLOOR_DIV)) return s.finish(s(FLOOR, {s(DIV, op.operands())}));
  return s.finish(s(NEG, {s(FLOOR, {s(NEG, op.operands())})}));
}

bool lower_add_n(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  Speller s(editor, op);
  const std::vector<Tensor> terms = op.operands();
  if (terms.size() < 2 || !is_plain_number(terms[0]) || !s.has({OpCode::ADD}, terms[0].type()))
    return false;
  Tensor sum = terms[0];
  for (const Tensor term : std::span(terms).subspan(1)) sum = s(OpCode::ADD, {sum, term});
  return s.finish(sum);
}

bool lower_logic(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  using enum OpCode;
  Speller s(editor, op);
  if (!s.lacks_kernel() || !s.has({CAST}, TensorType::BOOL) || !s.has({ADD, GREATER})) return false;
  const auto number = [&](size_t slot) { return s.cast(op.operand(slot), TensorType::FLOAT32); };
  if (op.is(LOGICAL_NOT)) return s.finish(s(GREATER, {s.number(0.5F), number(0)}));
  return s.finish(
      s(GREATER, {s(ADD, {number(0), number(1)}), s.number(op.is(LOGICAL_AND) ? 1.5F : 0.5F)}));
}

}  // namespace shaper
