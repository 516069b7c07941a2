// Functions of two FLOAT32 elements, with the special cases of C's `pow` and `atan2`.

#include <limits>
#include <numbers>

#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

using enum OpCode;

/// Unlike x < 0, it holds for -0, whose reciprocal is -inf.
Tensor has_minus_sign(Patch& patch, Tensor x) {
  const Tensor reciprocal = patch.op(DIV, {patch.scalar(1), x});
  return patch.op(LESS, {patch.op(ADD, {x, reciprocal}), patch.scalar(0)});
}

Tensor negated_where(Patch& patch, Tensor condition, Tensor x) {
  return where(patch, condition, patch.op(NEG, {x}), x);
}

/// |x| ^ y. It is 1 for |x| = 1 and for y = 0, even where the other factor is not finite.
Tensor power_of_magnitude(Patch& patch, Tensor x, Tensor y) {
  const Tensor zero = patch.scalar(0);
  const Tensor logarithm = patch.op(LOG, {patch.op(ABS, {x})});
  const Tensor is_one =
      patch.op(LOGICAL_OR, {patch.op(EQUAL, {logarithm, zero}), patch.op(EQUAL, {y, zero})});
  return patch.op(EXP, {where(patch, is_one, zero, patch.op(MUL, {logarithm, y}))});
}

/// For 0 <= t <= 1. Abramowitz and Stegun's formula 4.4.49 is closer than a float can tell.
Tensor arc_tangent(Patch& patch, Tensor t) {
  constexpr std::array terms{0.0028662257F, -0.0161657367F, 0.0429096138F, -0.0752896400F,
                             0.1065626393F, -0.1420889944F, 0.1999355085F, -0.3333314528F};
  const Tensor sum = polynomial(patch, patch.op(MUL, {t, t}), terms);
  return patch.op(ADD, {t, patch.op(MUL, {t, sum})});
}

/// Of a point without negative coordinates.
Tensor angle_in_first_quadrant(Patch& patch, Tensor y, Tensor x) {
  const Tensor is_steep = patch.op(LESS, {x, y});
  const Tensor ratio = patch.op(DIV, {where(patch, is_steep, x, y), where(patch, is_steep, y, x)});
  // It stands in for 0 / 0, which counts as 0, and for inf / inf, which counts as 1.
  const Tensor of_equals = patch.cast(patch.op(LESS, {patch.scalar(0), x}), TensorType::FLOAT32);
  const Tensor angle = arc_tangent(patch, where(patch, patch.op(EQUAL, {x, y}), of_equals, ratio));
  const Tensor right_angle = patch.scalar(std::numbers::pi_v<float> / 2);
  return where(patch, is_steep, patch.op(SUB, {right_angle, angle}), angle);
}

}  // namespace

// An odd exponent keeps the base's sign. A fraction gives NaN for a finite base below 0.
void any_power(Patch& patch, Operator op) {
  using Floats = std::numeric_limits<float>;
  if (!is_for_runtime(patch) || !lacks_kernel(patch) || !op.result().is_float()) return;
  const Tensor x = op[Role::left];
  const Tensor y = op[Role::right];
  const auto both = [&](Tensor a, Tensor b) { return patch.op(LOGICAL_AND, {a, b}); };
  const auto has_fraction = [&](Tensor z) {
    return patch.op(NOT_EQUAL, {patch.op(FLOOR, {z}), z});
  };

  const Tensor is_fraction = has_fraction(y);
  const Tensor is_odd = both(patch.op(LOGICAL_NOT, {is_fraction}),
                             has_fraction(patch.op(MUL, {y, patch.scalar(0.5F)})));
  const Tensor power =
      negated_where(patch, both(has_minus_sign(patch, x), is_odd), power_of_magnitude(patch, x, y));
  const Tensor has_no_root = both(patch.op(LESS, {x, patch.scalar(0)}),
                                  patch.op(LESS, {patch.scalar(-Floats::infinity()), x}));
  patch.replace(
      op, {where(patch, both(has_no_root, is_fraction), patch.scalar(Floats::quiet_NaN()), power)});
}

void polar_angle(Patch& patch, Operator op) {
  if (!is_for_runtime(patch) || !op.result().is_float()) return;
  const Tensor y = op[Role::left];
  const Tensor x = op[Role::right];
  const Tensor acute = angle_in_first_quadrant(patch, patch.op(ABS, {y}), patch.op(ABS, {x}));
  const Tensor obtuse = patch.op(SUB, {patch.scalar(std::numbers::pi_v<float>), acute});
  patch.replace(op, {negated_where(patch, has_minus_sign(patch, y),
                                   where(patch, has_minus_sign(patch, x), obtuse, acute))});
}

}  // namespace shaper::lower
