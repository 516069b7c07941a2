#include "passes/target/lowering.h"
#include "passes/target/tables/common_limits.h"

namespace shaper {
namespace {

Tensor reshaped_to_itself(Editor& editor, Tensor tensor) {
  if (is_static(tensor.shape())) return editor.reshape(tensor, *to_numbers(*tensor.shape()));
  const Tensor sizes = editor.add(OpCode::SHAPE, {tensor},
                                  editor.make(schema::CreateShapeOptions, TensorType::INT32));
  return editor.add(OpCode::RESHAPE, {tensor, sizes}, editor.reshape_options(sizes), tensor);
}

}  // namespace

// return y, f(y)  ->  return RESHAPE(y), f(y)
//
// onert frees an output that it allocates itself once its last reader has run.
bool lower_output_copy(Editor& editor, Operator op, const Obstacle& obstacle) {
  if (obstacle.reason != limits::unread_outputs().reason) return false;
  const std::vector<ValueId> outputs = editor.module()[editor.graph_id()].outputs();
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Tensor output = editor.tensor(outputs[index]);
    if (output.value().producer == op.ref().node && !output.value().uses.empty())
      editor.set_output(index, reshaped_to_itself(editor, output));
  }
  return true;
}

}  // namespace shaper
