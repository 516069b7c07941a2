#include "passes/resize/batch_step.h"

#include "ir/support/diagnostics.h"

namespace shaper {

void BatchStep::refuse(std::string_view why) const {
  fail("{}: cannot follow the batch: {}", describe(module_, op.ref()), why);
}

std::optional<BatchLayout> BatchStep::layout(size_t slot) const {
  const ValueId value = op.node().operand(slot);
  return value ? plan_.layouts[value.index()] : std::nullopt;
}

BatchLayout BatchStep::only(size_t slot) const {
  for (size_t other = 0; other < op.node().operands.size(); ++other) {
    if (other != slot && layout(other))
      refuse(fmt::format("its {} would differ from sample to sample",
                         info(op.code()).operand_name(other)));
  }
  return *layout(slot);
}

Dims BatchStep::ranked(Tensor tensor) const {
  require(tensor.shape().has_value(), "one of its tensors is unranked");
  return *tensor.shape();
}

Dims BatchStep::integers(size_t slot) const {
  const auto known = op.operand(slot).integers();
  if (!known) refuse(fmt::format("only a run can tell its {}", info(op.code()).operand_name(slot)));
  return *known;
}

std::vector<int64_t> BatchStep::numbers(size_t slot) const {
  const auto known = to_numbers(integers(slot));
  if (!known) refuse(fmt::format("only a run can tell its {}", info(op.code()).operand_name(slot)));
  return *known;
}

void BatchStep::apart_from(BatchLayout batch, int64_t axis, size_t rank) const {
  require(axis != static_cast<int64_t>(batch.axis) &&
              axis + static_cast<int64_t>(rank) != static_cast<int64_t>(batch.axis),
          "it works along the batch's axis, and so would mix the samples");
}

void BatchStep::scale(size_t slot, size_t axis) {
  const Dims sizes = integers(slot);
  if (sizes[axis] == -1) return;
  require(range(sizes[axis]).min >= 0, "only a run can tell the size of the batch's axis");
  edit([=, node = id](BatchEditor& editor) { editor.scale_sizes(node, slot, sizes, axis); });
}

void BatchStep::repeat(size_t slot, BatchLayout batch) {
  const bool is_uniform =
      repeated_sizes_slot(graph(), op.operand(slot).id(), batch.axis).has_value();
  if (!is_uniform && (plan_.old_batch != 1 || batch.outer != 1)) {
    refuse(fmt::format("its operand {} has an entry for each sample of the old batch",
                       describe(graph(), op.operand(slot).id())));
  }
  edit([=, node = id](BatchEditor& editor) { editor.repeat_operand(node, slot, batch.axis); });
}

void BatchStep::give(BatchLayout batch) {
  for (const ValueId result : op.node().results) {
    if (!result) continue;
    const Value& value = graph()[result];
    require(value.fact.shape && batch.axis < value.fact.shape->size(),
            "its result has no axis for the batch");
    const auto& quantization = value.quantization().as<schema::circle::QuantizationParameters>();
    require(items(quantization.scale()).size() <= 1 ||
                std::cmp_not_equal(quantization.quantized_dimension(), batch.axis),
            "its result is quantised along the batch's axis");
    plan_.layouts[result.index()] = batch;
  }
}

}  // namespace shaper
