// Ways round faults of onert that concern tensors, whatever the operator.

#include "passes/target/lowering.h"
#include "passes/target/speller.h"
#include "passes/target/tables/common_limits.h"

namespace shaper {
namespace {

/// Also where the target's first objection is another one: the operators that then take the place
/// of `op` would inherit this fault.
bool suffers_from(const Editor& editor, Operator op, const Limit& fault) {
  const TargetTable* table = editor.target().table();
  return table != nullptr && std::ranges::count(table->limits, fault.reason, &Limit::reason) > 0 &&
         fault.is_hit(op);
}

}  // namespace

// return y, f(y)  ->  return RESHAPE(y), f(y)
bool lower_output_copy(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  if (!suffers_from(editor, op, limits::unread_outputs())) return false;
  Speller s(editor, op);
  const std::vector<ValueId> outputs = editor.module()[editor.graph_id()].outputs();
  bool has_copied = false;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Tensor output = editor.tensor(outputs[index]);
    const Shape dims = output.shape();
    if (output.value().producer != op.ref().node || output.value().uses.empty() || !dims ||
        !s.can_reshape(output, *dims))
      continue;
    editor.set_output(index, s.reshape(output, *dims));
    has_copied = true;
  }
  // The operator is looked at again, for whatever else the target objects to.
  if (has_copied) editor.change(op, op.operands(), op.node().options);
  return has_copied;
}

bool lower_tensor_names(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  if (!suffers_from(editor, op, limits::named_tensors())) return false;
  Module& module = editor.module();
  for (const ValueIds& ids : {op.node().operands, op.node().results}) {
    for (const ValueId id : ids) {
      if (!id || !editor.tensor(id).value().name.empty()) continue;
      const std::string name = fmt::format("unnamed_{}", id.index());
      module[editor.graph_id()][id].name = module.storage.keep(std::string_view(name));
    }
  }
  module.cached_directory.reset();
  editor.change(op, op.operands(), op.node().options);
  return true;
}

}  // namespace shaper
