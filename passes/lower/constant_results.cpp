// What a target cannot compute from constants, or cannot decode, is stored ready for use.

#include "passes/lower/constant_results.h"

#include "ir/tensor/compression.h"
#include "passes/edit/result_folding.h"
#include "passes/evaluate/evaluator.h"
#include "passes/evaluate/kernels.h"
#include "passes/evaluate/known_tensor.h"
#include "passes/lower/lowering.h"

namespace shaper {
namespace {

constexpr double steps_per_decoded_byte = 4;
/// What the CPU can compute is stored for a delegate's sake only up to this many bytes.
constexpr size_t most_bytes_for_delegate = size_t{1} << 20;

/// A sparse tensor of nothing but zeros has no data, and so does not look like a constant.
bool is_sparse_constant(const Module& module, Tensor tensor) {
  const Value& value = tensor.value();
  return value.traits.sparse && !value.producer && !value.is_input && is_static(tensor.shape()) &&
         !is_compressed(module, value);
}

std::optional<Bytes> dense_data(Editor& editor, Tensor sparse) {
  if (!is_sparse_constant(editor.module(), sparse)) return std::nullopt;
  const auto count = element_count(sparse.shape()).number();
  const auto size = count ? byte_size(sparse.type(), static_cast<uint64_t>(*count)) : std::nullopt;
  const auto read = static_cast<double>(kernels::index_size(sparse) + sparse.buffer().size());
  if (!size || !editor.budget().spend(static_cast<double>(*size), read * steps_per_decoded_byte))
    return std::nullopt;
  const auto dense = editor.module().storage.allocate(*size);
  return kernels::densify(sparse, dense) ? std::optional<Bytes>(dense) : std::nullopt;
}

std::optional<ResultData> computed_results(Editor& editor, Operator op, size_t size) {
  const Tensor input = op.operand(0);
  const auto bytes = static_cast<double>(size);
  if (op.is(OpCode::DENSIFY)) {
    const auto dense =
        input.type() == op.result().type() ? dense_data(editor, input) : std::nullopt;
    return dense ? std::optional(ResultData{*dense}) : std::nullopt;
  }
  if (op.is(OpCode::DEQUANTIZE) && op.result().is_float() && kernels::can_dequantize(input)) {
    if (!editor.budget().spend(bytes, bytes)) return std::nullopt;
    return ResultData{kernels::dequantized(editor.module(), input)};
  }
  const auto is_known = [](Tensor operand) { return !operand || KnownTensor::of(operand); };
  if (!input || !std::ranges::all_of(op.operands(), is_known)) return std::nullopt;
  return evaluate(editor.inference().rule(), op,
                  [&](double steps) { return editor.budget().spend(bytes, steps); });
}

}  // namespace

bool store_results(Editor& editor, Operator op) {
  const size_t count = op.node().results.size();
  if (count == 0 || !editor.effects().is_pure(op.ref())) return false;
  if (count == 1 && fold_known_result(editor, op.result())) return true;
  size_t size = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto each = op.result(i) ? constant_size(op.result(i)) : std::nullopt;
    if (!each) return false;
    size += *each;
  }
  const auto data = computed_results(editor, op, size);
  for (size_t i = 0; data && i < count; ++i) editor.make_constant(op.result(i), (*data)[i]);
  return data.has_value();
}

bool lower_constant_result(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  const bool falls_back = !editor.target().runtime().obstacle(op);
  if (falls_back && constant_size(op.result()).value_or(0) > most_bytes_for_delegate) return false;
  return store_results(editor, op);
}

bool lower_sparse_weights(Editor& editor, Operator op, const Obstacle& obstacle) {
  if (op.is(OpCode::DENSIFY) || obstacle.kind == Obstacle::Kind::no_kernel) return false;
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    const Tensor sparse = op.operand(slot);
    if (const auto dense = dense_data(editor, sparse)) {
      editor.set_operand(op, slot, editor.constant(sparse.type(), *sparse.shape(), *dense, sparse));
      return true;
    }
  }
  return false;
}

}  // namespace shaper
