// The order of weights that onert's FULLY_CONNECTED reads fastest on Arm.

#include "passes/analysis/packed_weights.h"
#include "passes/lower/speller.h"
#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {

// Each block of 16 rows is stored column by column. The shape stays. Layers that share weights
// share the shuffled ones too. onert's kernel for them computes one row only.
bool shuffle_weight_to_16x1float32(Rewriter& rewriter, Operator /*op*/) {
  constexpr int64_t block = 16;
  constexpr auto shuffled = schema::FullyConnectedOptionsWeightsFormat::SHUFFLED16x1FLOAT32;
  if (rewriter.target().format() != Format::circle) return false;
  std::map<ValueId, Tensor> made;
  return rewriter.for_each(OpCode::FULLY_CONNECTED, [&](Operator layer) {
    const Tensor weights = layer[Role::weights];
    const Dims dims = weights.shape().value_or(Dims{});
    if (!layer.result().is_float() || !fusion::are_plain_weights(weights) || !has_one_row(layer) ||
        dims[0].offset() % block != 0 || layer.node().options.scalar("weights_format") != 0)
      return false;
    const Record options =
        rewriter.with_option(layer, "weights_format", static_cast<int64_t>(shuffled));
    if (Speller(rewriter, layer).obstacle_in({.options = options})) return false;

    Tensor& copy = made[weights.id()];
    if (!copy) {
      const Tensor blocks = rewriter.constant(
          TensorType::FLOAT32, {dims[0].offset() / block, block, dims[1]}, weights.buffer());
      copy = rewriter.constant(TensorType::FLOAT32, dims,
                               rewriter.transposed(blocks, {0, 2, 1}).buffer());
    }
    std::vector<Tensor> operands = layer.operands();
    operands[layer.slot(Role::weights)] = copy;
    rewriter.change(layer, operands, options);
    return true;
  });
}

}  // namespace shaper::rewrite
