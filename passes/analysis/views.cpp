#include "passes/analysis/views.h"

#include <algorithm>

#include "passes/analysis/movement.h"

namespace shaper {
namespace {

bool slices_everything(Operator op) {
  const Shape input = op[Role::input].shape();
  const auto cuts = cuts_of(op);
  if (!cuts) return false;
  size_t axis = 0;
  return std::ranges::all_of(*cuts, [&](const shapes::Cut& cut) {
    if (cut.kind == shapes::Cut::Kind::new_axis) return true;
    const Dim size = (*input)[axis++];
    return cut.start == 0 && cut.count == size && (cut.stride == 1 || size == 1);
  });
}

bool transposes_nothing(Operator op) {
  const Shape input = op[Role::input].shape();
  const auto permutation = permutation_of(op);
  return input && permutation && Shuffle{*input, *permutation}.moves_nothing();
}

bool keeps_order(Operator op) {
  using enum OpCode;
  switch (op.code()) {
    case PACK: return op.node().operands.size() == 1;
    case SLICE:
    case STRIDED_SLICE: return slices_everything(op);
    case TRANSPOSE: return transposes_nothing(op);
    default: return is_reshape(op);
  }
}

}  // namespace

Tensor viewed(Operator op) {
  if (!keeps_order(op)) return {};
  const Tensor input = op[op.is(OpCode::PACK) ? Role::inputs : Role::input];
  return same_encoding(input, op.result()) && input.is_uniformly_encoded() ? input : Tensor{};
}

}  // namespace shaper
