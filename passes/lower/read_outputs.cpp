// onert overwrites an output that another operator reads.

#include "passes/lower/lowering.h"
#include "passes/lower/speller.h"
#include "passes/target/tables/common_limits.h"

namespace shaper {

// return y, f(y)  ->  return RESHAPE(y), f(y)
bool lower_output_copy(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  if (!limits::breaks(editor.target().table(), limits::unread_outputs(), op)) return false;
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

}  // namespace shaper
