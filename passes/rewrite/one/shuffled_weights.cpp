// The order of weights that onert's FULLY_CONNECTED reads fastest on Arm.

#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/table.h"
#include "passes/target/packed_weights.h"

namespace shaper::rewrite {

// Each block of 16 rows is stored column by column. The shape stays. Layers that share weights
// share the shuffled ones too. onert's kernel for them computes one row only.
bool shuffle_weight_to_16x1float32(const Pass& pass) {
  constexpr int64_t block = 16;
  constexpr auto shuffled = schema::FullyConnectedOptionsWeightsFormat::SHUFFLED16x1FLOAT32;
  if (pass.editor.target().format() != Format::circle) return false;
  return pass.for_each([&](Patch& patch, Operator layer) {
    if (!layer.is(OpCode::FULLY_CONNECTED)) return;
    const Tensor weights = layer[Role::weights];
    const Dims dims = weights.dims();
    if (!layer.result().is_float() || !fusion::are_plain_weights(weights) || !has_one_row(layer) ||
        dims[0].offset() % block != 0 || layer.node().options.scalar("weights_format") != 0)
      return;
    const Tensor blocks = patch.view(weights, {dims[0].offset() / block, block, dims[1]});
    Tensors operands = layer.operands();
    operands[layer.slot(Role::weights)] = patch.view(patch.transposed(blocks, {0, 2, 1}), dims);
    patch.change(layer, operands,
                 patch.with_option(layer, "weights_format", static_cast<int64_t>(shuffled)));
  });
}

}  // namespace shaper::rewrite
