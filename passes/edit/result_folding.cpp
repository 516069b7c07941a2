#include "passes/edit/result_folding.h"

#include "ir/tensor/compression.h"
#include "ir/tensor/constants.h"
#include "passes/edit/editor.h"
#include "passes/evaluate/kernels.h"
#include "passes/evaluate/known_tensor.h"

namespace shaper {
namespace {

constexpr double steps_per_decoded_element = 4;

std::optional<Bytes> known_data(Patch& patch, Tensor result) {
  const Contents& contents = result.value().fact.contents;
  if (!contents || result.is_quantized() || !constant_size(result)) return std::nullopt;
  return encode(patch.module().storage, result.type(), *contents);
}

std::optional<Bytes> decoded_data(Patch& patch, Operator op) {
  const Tensor input = op.operand(0);
  if (op.is(OpCode::DENSIFY) && input.type() == op.result().type()) return dense_data(patch, input);
  if (op.is(OpCode::DEQUANTIZE) && op.result().is_float()) return dequantized_data(patch, input);
  return op.node().results.size() == 1 ? known_data(patch, op.result()) : std::nullopt;
}

}  // namespace

std::optional<size_t> constant_size(Tensor result) {
  const Value& value = result.value();
  if (!is_static(value.fact.shape) || value.is_variable() || value.traits.sparse ||
      value.traits.compressed || value.traits.external)
    return std::nullopt;
  const auto count = element_count(value.fact.shape).number();
  return count ? byte_size(result.type(), static_cast<uint64_t>(*count)) : std::nullopt;
}

bool fold_known_result(Patch& patch, Tensor result) {
  const auto data = result.value().is_read() ? known_data(patch, result) : std::nullopt;
  if (data) patch.make_constant(result, *data);
  return data.has_value();
}

// A sparse tensor of nothing but zeros has no data, and so does not look like a constant.
std::optional<Bytes> dense_data(Patch& patch, Tensor sparse) {
  const Value& value = sparse.value();
  if (!value.traits.sparse || value.is_computed() || is_compressed(patch.module(), value))
    return std::nullopt;
  const auto count = element_count(sparse.shape()).number();
  const auto size = count ? byte_size(sparse.type(), static_cast<uint64_t>(*count)) : std::nullopt;
  const auto read = static_cast<double>(kernels::index_size(sparse) + sparse.buffer().size());
  if (!size || !patch.budget().spend(static_cast<double>(*size), read * steps_per_decoded_element))
    return std::nullopt;
  const auto dense = patch.module().storage.allocate(*size);
  return kernels::densify(sparse, dense) ? std::optional<Bytes>(dense) : std::nullopt;
}

std::optional<Bytes> dequantized_data(Patch& patch, Tensor constant) {
  if (!kernels::can_dequantize(constant)) return std::nullopt;
  const auto count = static_cast<double>(element_count(constant.shape()).offset());
  if (!patch.budget().spend(count * sizeof(float), count * steps_per_decoded_element))
    return std::nullopt;
  return kernels::dequantized(patch.module(), constant);
}

std::optional<ResultData> compute_results(Patch& patch, Operator op) {
  if (!op.result() || !patch.editor().effects().is_pure(op.ref())) return std::nullopt;
  double bytes = 0;
  for (const Tensor result : op.results()) {
    const auto size = result ? constant_size(result) : std::nullopt;
    if (!size) return std::nullopt;
    bytes += static_cast<double>(*size);
  }
  if (const auto data = decoded_data(patch, op)) return ResultData{*data};
  const auto is_known = [](Tensor operand) { return !operand || KnownTensor::of(operand); };
  if (!op.operand(0) || !std::ranges::all_of(op.operands(), is_known)) return std::nullopt;
  return evaluate(patch.editor().inference().rule(), op,
                  [&](double steps) { return patch.budget().spend(bytes, steps); });
}

Tensor computed_now(Patch& patch, Tensor made) {
  if (made.is_plain_constant()) return made;
  const auto data = compute_results(patch, made.producer());
  require(data.has_value());
  return patch.constant(made, made.dims(), data->front());
}

}  // namespace shaper
