#include "passes/edit/copies.h"

#include <limits>

#include "passes/analysis/in_place.h"

namespace shaper {
namespace {

using enum OpCode;

// None of these works in place, and each keeps any shape.

Tensor maximum_with_itself(Patch& patch, Tensor x) {
  require(x.is_float() || (x.is_quantized() && byte_width(x.type()) > 0));
  return patch.op(MAXIMUM, {x, x}, {}, x);
}

Tensor maximum_with_least(Patch& patch, Tensor x) {
  require(x.is_float() || (x.is_quantized() && integer_range(x.type())));
  const Tensor least = x.is_float() ? patch.scalar(-std::numeric_limits<float>::infinity())
                                    : patch.scalar(integer_range(x.type())->min, x);
  return patch.op(MAXIMUM, {x, least}, {}, x);
}

Tensor cast_to_itself(Patch& patch, Tensor x) {
  return patch.op(CAST, {x}, patch.make(schema::CreateCastOptions, x.type(), x.type()), x);
}

Tensor slice_of_all(Patch& patch, Tensor x) {
  require(x.rank() > 0);
  const Dims sizes = to_dims(numbers_or_dynamic(x.shape()));
  return patch.op(SLICE, {x, patch.list(Dims(x.rank(), 0)), patch.list(sizes)}, {}, x);
}

}  // namespace

void apply_with_copy(Editor& editor, Operator place, Tensor x,
                     absl::FunctionRef<void(Patch&, Tensor)> use) {
  for (const Purpose purpose : {Purpose::optional, Purpose::preset, Purpose::required}) {
    for (const auto copy :
         {maximum_with_itself, maximum_with_least, cast_to_itself, slice_of_all}) {
      try {
        Patch patch(editor, place, purpose);
        use(patch, copy(patch, x));
        if (editor.apply(patch)) return;
      } catch (const DeadEnd&) {
        continue;
      }
    }
  }
}

void copy_overwritten_operands(Editor& editor, const Listener& listener) {
  const Module& module = editor.module();
  for (const InPlaceHazard& hazard : find_in_place_hazards(module)) {
    if (listener.trace)
      listener.trace(fmt::format("copied an operand of {}", describe(module, hazard.writer)));
    const Operator writer(module, hazard.writer);
    try {
      apply_with_copy(editor, writer, writer.operand(hazard.slot), [&](Patch& patch, Tensor copy) {
        patch.set_operand(writer, hazard.slot, copy);
      });
    } catch (const NodeFault&) {
      // Only in a branch that never runs can an operator's rule fail.
      if (editor.inference().is_entry(hazard.writer.graph)) throw;
    }
  }
}

}  // namespace shaper
