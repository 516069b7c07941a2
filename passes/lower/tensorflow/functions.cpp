// TensorFlow's functions of one FLOAT32 element that have no builtin.

#include <algorithm>

#include "passes/lower/forms.h"
#include "passes/lower/tensorflow/tensorflow.h"

namespace shaper::lower {
namespace {

using enum OpCode;

struct Function {
  std::string_view name;
  Tensor (*build)(Patch& patch, Tensor x);
};

Tensor other_leg(Patch& patch, Tensor x) {
  const Tensor one = patch.scalar(1);
  return patch.op(SQRT, {patch.op(MUL, {patch.op(SUB, {one, x}), patch.op(ADD, {one, x})})});
}

Tensor log_of_next(Patch& patch, Tensor x) {
  return patch.op(LOG, {patch.op(ADD, {x, patch.scalar(1)})});
}

Tensor selu(Patch& patch, Tensor x) {
  constexpr float scale = 1.05070098F;
  constexpr float alpha = 1.67326324F;
  const Tensor below = patch.op(ELU, {patch.op(MINIMUM, {x, patch.scalar(0)})});
  return patch.op(ADD, {patch.op(MUL, {patch.op(RELU, {x}), patch.scalar(scale)}),
                        patch.op(MUL, {below, patch.scalar(scale * alpha)})});
}

// In this form, no EXP overflows. The sum in log(1 + t) loses the digits of a small t, so the
// logarithm is held between its bounds t - t^2 / 2 and t.
Tensor softplus(Patch& patch, Tensor x) {
  const Tensor tail = patch.op(EXP, {patch.op(NEG, {patch.op(ABS, {x})})});
  const Tensor least =
      patch.op(SUB, {tail, patch.op(MUL, {patch.op(MUL, {tail, tail}), patch.scalar(0.5F)})});
  const Tensor rest =
      patch.op(MINIMUM, {patch.op(MAXIMUM, {log_of_next(patch, tail), least}), tail});
  return patch.op(ADD, {patch.op(RELU, {x}), rest});
}

// Abramowitz and Stegun's formula 7.1.26, for |x|.
Tensor error_function(Patch& patch, Tensor x) {
  constexpr float slope = 0.3275911F;
  constexpr std::array terms{1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F,
                             0.254829592F};
  const Tensor one = patch.scalar(1);
  const Tensor stretched = patch.op(MUL, {patch.op(ABS, {x}), patch.scalar(slope)});
  const Tensor t = patch.op(DIV, {one, patch.op(ADD, {stretched, one})});
  const Tensor sum = polynomial(patch, t, terms);
  const Tensor bell = patch.op(EXP, {patch.op(NEG, {patch.op(MUL, {x, x})})});
  return patch.op(MUL, {patch.op(SIGN, {x}), patch.op(SUB, {one, patch.op(MUL, {sum, bell})})});
}

Tensor against_infinity(Patch& patch, OpCode comparison, Tensor x) {
  return patch.op(comparison, {patch.op(ABS, {x}), patch.scalar(INFINITY)});
}

constexpr auto exact_functions = std::to_array<Function>({
    {"Acos", [](Patch& p, Tensor x) { return p.op(ATAN2, {other_leg(p, x), x}); }},
    {"Asin", [](Patch& p, Tensor x) { return p.op(ATAN2, {x, other_leg(p, x)}); }},
    {"Atan",
     [](Patch& p, Tensor x) {
       return p.op(ATAN2, {x, p.op(ADD, {p.op(ZEROS_LIKE, {x}), p.scalar(1)})});
     }},
    {"IsFinite", [](Patch& p, Tensor x) { return against_infinity(p, LESS, x); }},
    {"IsInf", [](Patch& p, Tensor x) { return against_infinity(p, EQUAL, x); }},
    {"IsNan", [](Patch& p, Tensor x) { return p.op(NOT_EQUAL, {x, x}); }},
    {"Reciprocal", [](Patch& p, Tensor x) { return p.op(DIV, {p.scalar(1), x}); }},
    {"Selu", selu},
    {"Softplus", softplus},
    {"Softsign",
     [](Patch& p, Tensor x) { return p.op(DIV, {x, p.op(ADD, {p.op(ABS, {x}), p.scalar(1)})}); }},
    {"Tan", [](Patch& p, Tensor x) { return p.op(DIV, {p.op(SIN, {x}), p.op(COS, {x})}); }},
});

/// These lose the digits of a result near 0.
constexpr auto near_functions = std::to_array<Function>({
    {"Erf", error_function},
    {"Erfc", [](Patch& p, Tensor x) { return p.op(SUB, {p.scalar(1), error_function(p, x)}); }},
    {"Expm1", [](Patch& p, Tensor x) { return p.op(SUB, {p.op(EXP, {x}), p.scalar(1)}); }},
    {"Log1p", log_of_next},
});

void decompose_function(Patch& patch, Operator op, std::span<const Function> table) {
  const auto function = std::ranges::find(table, tensorflow_name(op.node()), &Function::name);
  if (function == table.end() || !is_tensorflow(op, function->name, 1)) return;
  require(op.operand(0).is_float(), "it does not compute in FLOAT32");
  replace_tensorflow(patch, op, function->build(patch, op.operand(0)));
}

}  // namespace

void tensorflow_function(Patch& patch, Operator op) {
  decompose_function(patch, op, exact_functions);
}

void tensorflow_erf(Patch& patch, Operator op) { decompose_function(patch, op, near_functions); }

}  // namespace shaper::lower
