#include "passes/resize/constants/tables.h"

#include "ir/quantization.h"

namespace shaper::resize {

void plan_table(Plan& plan, Operator op, size_t slot, const ExtentList& axes, Cutting /*cutting*/) {
  const Tensor table = op.operand(slot);
  const size_t width = byte_width(table.type());
  const Bytes data = table.is_plain_constant() ? table.data() : Bytes{};
  if (width == 0 || data.size() < width || !Quantization(table.value()).is_uniform() ||
      !std::ranges::equal(data.subspan(width), data.first(data.size() - width))) {
    refuse(op, "its constant {} {} has data along an axis that changes",
           describe(op.module()[op.ref().graph], table.id()), to_string(table.shape()));
  }
  Dims sizes;
  for (const Extent* axis : axes) sizes.push_back(axis->now);
  plan.note(op, std::string(info(op.code()).operand_name(slot)), to_string(table.shape()),
            to_string(sizes));
  plan.revise(op).operands[slot] = [=](Tools tools) {
    const Tensor element = tools.editor.constant(table.type(), {}, data.first(width), table);
    return tools.editor.add(OpCode::BROADCAST_TO, {element, tools.sizes.list(sizes)}, {}, table);
  };
}

}  // namespace shaper::resize
