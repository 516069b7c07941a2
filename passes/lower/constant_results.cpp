// What a target cannot compute from constants, or cannot decode, is stored ready for use.

#include "passes/edit/result_folding.h"
#include "passes/lower/forms.h"

namespace shaper::lower {

void constant_result(Patch& patch, Operator op) {
  // What the CPU can compute is stored for a delegate's sake only up to this many bytes.
  constexpr size_t most_bytes_for_delegate = size_t{1} << 20;
  if (patch.obstacle().severity == Severity::slow &&
      constant_size(op.result()).value_or(0) > most_bytes_for_delegate)
    return;
  const auto data = compute_results(patch, op);
  for (size_t i = 0; data && i < data->size(); ++i) patch.make_constant(op.result(i), (*data)[i]);
}

void empty_tensors(Patch& patch, Operator op) {
  if (!is_misread_by_delegate(patch) || op.node().touches_state || is_call(op)) return;
  const Tensors results = op.results();
  if (std::ranges::all_of(results, is_statically_empty)) {
    for (const Tensor result : results) patch.make_constant(result, Bytes{});
  } else if (op.is(OpCode::SPLIT_V) && std::ranges::any_of(results, is_statically_empty)) {
    split_as_slices(patch, op);
  } else if (Tensors pieces = op.operands();
             op.is(OpCode::CONCATENATION) && std::erase_if(pieces, is_statically_empty) > 0) {
    if (pieces.size() > 1) return patch.change(op, pieces, op.node().options);
    require(same_encoding(pieces.front(), op.result()) && op.activation() == Activation::NONE);
    patch.forward(op.result(), pieces.front());
  }
}

void sparse_weights(Patch& patch, Operator op) {
  if (op.is(OpCode::DENSIFY) || patch.obstacle().kind == Obstacle::Kind::no_kernel) return;
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    const Tensor sparse = op.operand(slot);
    if (const auto dense = dense_data(patch, sparse))
      patch.set_operand(op, slot, patch.constant(sparse, sparse.dims(), *dense));
  }
}

void unpacked_operands(Patch& patch, Operator op) {
  if (patch.obstacle().severity != Severity::wrong) return;
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    const Tensor packed = op.operand(slot).producer(OpCode::DEQUANTIZE)[Role::input];
    if (!packed.is_plain_constant()) continue;
    if (const auto data = dequantized_data(patch, packed))
      patch.set_operand(op, slot, patch.constant(TensorType::FLOAT32, packed.dims(), *data));
  }
}

// Each block of 16 rows is stored column by column.
void unshuffled_weights(Patch& patch, Operator op) {
  constexpr int64_t block = 16;
  const Tensor weights = op[Role::weights];
  const Dims dims = weights.dims();
  if (op.options<schema::FullyConnectedOptions>().weights_format() !=
          schema::FullyConnectedOptionsWeightsFormat::SHUFFLED16x1FLOAT32 ||
      !weights.is_float() || !weights.is_plain_constant() || dims.size() != 2 ||
      dims[0].offset() % block != 0)
    return;
  const Tensor blocks = patch.view(weights, {dims[0].offset() / block, dims[1], block});
  require(patch.can_transpose(blocks, {0, 2, 1}));
  Tensors operands = op.operands();
  operands[op.slot(Role::weights)] = patch.view(patch.transposed(blocks, {0, 2, 1}), dims);
  patch.change(op, operands, patch.with_option(op, "weights_format", 0));
}

}  // namespace shaper::lower
