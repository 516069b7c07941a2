#include "passes/edit/recurrent/gate_weights.h"

#include <algorithm>

#include "ir/tensor/quantization.h"
#include "passes/edit/result_folding.h"

namespace shaper::recurrent {
namespace {

using enum OpCode;

/// The kernels read just one scale, and no zero point.
void require_one_scale(Tensor weights) {
  const Quantization quantization(weights.value());
  require(weights.is_plain_constant() && quantization.is_per_tensor() &&
              weights.type() != TensorType::UINT8 && quantization.zero_points() == Numbers{0},
          "its quantised weights must be signed constants, each with one scale and no zero point");
}

/// Plain constants of one type, one after another.
Tensor joined_constants(Patch& patch, const Tensors& parts, const Encoding& encoding) {
  Dims dims = parts[0].dims();
  if (parts.size() == 1) return patch.view(parts[0], dims, encoding);
  dims[0] = dims[0] * std::ssize(parts);
  const size_t each = *constant_size(parts[0]);
  const std::span<uint8_t> data = patch.module().storage.allocate(each * parts.size());
  for (size_t i = 0; i < parts.size(); ++i)
    std::ranges::copy(parts[i].data().first(each), data.subspan(i * each).begin());
  return patch.constant(encoding, dims, data);
}

bool are_alike(const Tensors& parts) {
  return std::ranges::all_of(parts, [&](Tensor part) {
    return part && part.type() == parts[0].type() && same_shape(part, parts[0]);
  });
}

}  // namespace

Tensor real_weights(Patch& patch, Tensor weights) {
  if (!weights) return weights;
  if (weights.is_float())
    return weights.ref().graph == patch.graph_id() ? weights : patch.view(weights, weights.dims());
  require_one_scale(weights);
  const auto data = dequantized_data(patch, weights);
  require(data.has_value(), "its weights are too large to be made FLOAT32");
  return patch.constant(TensorType::FLOAT32, weights.dims(), *data);
}

Tensor joined_weights(Patch& patch, const Tensors& parts) {
  if (std::ranges::none_of(parts, &Tensor::operator bool)) return {};
  require(are_alike(parts), "its gates differ in type or shape");
  Tensors reals;
  for (const Tensor part : parts) reals.push_back(real_weights(patch, part));
  if (reals.size() > 1 && std::ranges::all_of(reals, &Tensor::is_plain_constant))
    return joined_constants(patch, reals, TensorType::FLOAT32);
  return patch.concatenate(reals, 0);
}

GateProduct::GateProduct(Patch& patch, const Tensors& parts, Weights form)
    : patch_(&patch), gates_(parts.size()) {
  require(are_alike(parts), "its gates differ in type or shape");
  if (form == Weights::real || parts[0].type() != TensorType::INT8 || parts[0].rank() != 2) {
    weights_ = joined_weights(patch, parts);
    return;
  }
  join_integers(parts);
  options_ = patch.make([&](Builder& builder) {
    schema::FullyConnectedOptionsBuilder options(builder);
    options.add_asymmetric_quantize_inputs(form == Weights::asymmetric);
    return options.Finish();
  });
}

// More runtimes take one scale than one for each row, so the gates' scales go into a MUL.
void GateProduct::join_integers(const Tensors& parts) {
  std::ranges::for_each(parts, require_one_scale);
  weights_ = joined_constants(*patch_, parts, parts[0]);
  const auto scale_of = [](Tensor part) { return Quantization(part.value()).scales()[0]; };
  std::vector<float> scales;
  for (const Tensor part : parts) {
    const auto rows = static_cast<size_t>(require_number(part.dims()[0]));
    scales.insert(scales.end(), rows, scale_of(part) / scale_of(parts[0]));
  }
  require(std::ranges::all_of(scales, [](float x) { return std::isfinite(x); }),
          "its weights have a scale of 0");
  if (std::ranges::count(scales, 1.0F) != std::ssize(scales))
    row_scales_ = patch_->floats({std::ssize(scales)}, scales);
}

Tensor GateProduct::operator()(Tensor x, Tensor bias) const {
  Patch& patch = *patch_;
  const auto scaled = [&](Tensor sums, Tensor factors) {
    const Tensor product = patch.op(MUL, {sums, factors});
    return bias ? patch.op(ADD, {product, bias}) : product;
  };
  // A vector stands for a diagonal matrix.
  if (weights_.rank() == 1) return scaled(patch.concatenate(Tensors(gates_, x), 1), weights_);
  const Tensor sums = patch.op(FULLY_CONNECTED, {x, weights_, row_scales_ ? Tensor{} : bias},
                               options_, TensorType::FLOAT32);
  return row_scales_ ? scaled(sums, row_scales_) : sums;
}

}  // namespace shaper::recurrent
