#include "passes/resize/batch/mixing.h"

#include "passes/resize/batch/follower.h"

namespace shaper::resize {
namespace {

using axes::Factor;

/// Calls are judged by the operators inside them.
bool only_passes_on(Operator op) {
  return op.is(OpCode::SHAPE) || op.is(OpCode::RANK) || is_call(op);
}

bool is_free_in(const Module& module, GraphId id, const std::function<bool(Dim)>& holds_batch) {
  return std::ranges::all_of(module[id].schedule(), [&](NodeId node) {
    const Operator op(module, {id, node});
    if (only_passes_on(op)) {
      return std::ranges::all_of(op.node().callees(), [&](GraphId callee) {
        return is_free_in(module, callee, holds_batch);
      });
    }
    if (!op.result().shape() && op.result()) return false;
    if (std::ranges::count_if(op.result().shape().value_or(Dims{}), holds_batch) > 1) return false;
    return std::ranges::all_of(axes::axis_map(op).factors, [&](const Factor& factor) {
      return factor.kind == Factor::Kind::free || factor.kind == Factor::Kind::created ||
             !holds_batch(factor.size);
    });
  });
}

}  // namespace

void require_samples_apart(GraphSizes& sizes) {
  sizes.for_each_affected([&](Operator op) {
    if (only_passes_on(op)) return;
    const axes::AxisMap map = axes::axis_map(op);
    if (std::ranges::count_if(sizes.lengths(op.result()), &Length::changes) > 1)
      refuse_batch(op, "its result would hold the batch in two axes, and so mix the samples");
    const auto is_free = [&](axes::FactorId id) { return map[id].kind == Factor::Kind::free; };
    for (size_t slot = 0; slot < map.operands.size(); ++slot) {
      const LengthList lengths = sizes.operand_lengths(op, slot);
      for (size_t axis = 0; axis < lengths.size(); ++axis) {
        if (lengths[axis]->changes && std::ranges::none_of(map.operands[slot][axis], is_free))
          refuse_batch(op, "it works along the batch's axis, and so mixes the samples");
      }
    }
  });
}

bool keeps_samples_apart(const Module& module, GraphId entry,
                         const std::set<const Symbol*>& batch) {
  const auto holds_batch = [&](Dim size) {
    return any_symbol(size, [&](const Symbol& symbol) { return batch.contains(&symbol); });
  };
  const auto leads_with_batch = [&](ValueId output) {
    const Shape& shape = module[entry][output].fact.shape;
    return shape && !shape->empty() && holds_batch(shape->front()) &&
           std::ranges::none_of(part(*shape, 1), holds_batch);
  };
  return std::ranges::all_of(module[entry].outputs(), leads_with_batch) &&
         is_free_in(module, entry, holds_batch);
}

}  // namespace shaper::resize
