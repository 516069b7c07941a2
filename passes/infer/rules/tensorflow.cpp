// TensorFlow operators, carried as custom or Flex operators, that a builtin's shape function fits.

#include "passes/infer/algorithm.h"
#include "passes/infer/custom_options.h"
#include "passes/infer/rules/common.h"
#include "passes/infer/rules/custom.h"
#include "passes/infer/rules/kernel_checks.h"
#include "passes/infer/shapes/combine.h"
#include "passes/infer/shapes/window.h"

namespace shaper {
namespace {

/// The rule of a builtin with the same operands, whose options the shape does not need.
template <class Tag>
bool like(Operation& operation) {
  visit_as<Tag>(operation);
  return true;
}

bool same_shape(Operation& op) {
  op.result(op.shape(0), op.stored_type(op.type(0)));
  return true;
}

bool reduction(Operation& op) {
  op.result(reduced_shape(op, 1, CustomOptions(op.node()).flag("keep_dims")), op.computed_type(0));
  return true;
}

bool matrix_product(Operation& op) {
  const CustomOptions options(op.node());
  const auto transposed = [&](auto a, auto b) { return options.flag(a) || options.flag(b); };
  op.result(shapes::batch_matmul(op, op.shape(0), op.shape(1), transposed("adj_x", "transpose_a"),
                                 transposed("adj_y", "transpose_b")),
            op.computed_type(0));
  return true;
}

bool roll(Operation& op) {
  check_element_count(op, 1, element_count(op.shape(2)));
  return same_shape(op);
}

bool broadcast_gradient_axes(Operation& op) {
  for (const size_t result : {0U, 1U}) op.result(result, unknown_dims(1), op.type(0));
  return true;
}

/// The input's sizes after a window of `sizes` has slid over each axis but the first and the last.
Shape windowed_shape(Operation& op, const CustomOptions& options, std::span<const int64_t> sizes,
                     size_t rank) {
  const auto strides = options.integers("strides");
  auto rates = options.integers("rates");
  if (rates.empty()) rates.assign(rank, 1);
  const std::string padding = options.text("padding");
  if (sizes.size() != rank || strides.size() != rank || rates.size() != rank ||
      (padding != "SAME" && padding != "VALID") || options.text("data_format").starts_with("NC"))
    return unranked;
  Dims dims = op.dims(0, rank);
  for (size_t axis = 1; axis + 1 < rank; ++axis) {
    const shapes::Window window{padding == "SAME" ? schema::Padding::SAME : schema::Padding::VALID,
                                strides[axis], rates[axis]};
    dims[axis] = window.positions(op, dims[axis], sizes[axis]);
  }
  return dims;
}

bool max_pool_with_argmax(Operation& op) {
  const CustomOptions options(op.node());
  const Shape shape = windowed_shape(op, options, options.integers("ksize"), 4);
  if (!shape) return false;
  op.result(0, shape, op.computed_type(0));
  op.result(1, shape, op.stored_type(TensorType::INT64, 1));
  return true;
}

bool pool_3d(Operation& op) {
  const CustomOptions options(op.node());
  const Shape shape = windowed_shape(op, options, options.integers("ksize"), 5);
  if (!shape) return false;
  op.result(shape, op.computed_type(0));
  return true;
}

bool extract_image_patches(Operation& op) {
  const CustomOptions options(op.node());
  const auto sizes = options.integers("ksizes");
  Shape shape = windowed_shape(op, options, sizes, 4);
  if (!shape) return false;
  shape->back() = shape->back() * sizes[1] * sizes[2];
  op.result(shape, op.type(0));
  return true;
}

}  // namespace

std::span<const CustomOperator> tensorflow_operators() {
  using namespace ops;
  static constexpr auto table = std::to_array<CustomOperator>({
      {"Acos", 1, 1, same_shape},
      {"AddV2", 2, 1, like<Binary>},
      {"All", 2, 1, reduction},
      {"Any", 2, 1, reduction},
      {"Asin", 1, 1, same_shape},
      {"Atan", 1, 1, same_shape},
      {"AveragePool3D", 1, 1, pool_3d},
      {"AvgPool3D", 1, 1, pool_3d},
      {"BatchMatMul", 2, 1, matrix_product},
      {"BatchMatMulV2", 2, 1, matrix_product},
      {"BatchMatMulV3", 2, 1, matrix_product},
      {"BroadcastGradientArgs", 2, 2, broadcast_gradient_axes},
      {"BroadcastTo", 2, 1, like<BROADCAST_TO>},
      {"Erf", 1, 1, same_shape},
      {"Erfc", 1, 1, same_shape},
      {"Expm1", 1, 1, same_shape},
      {"ExtractImagePatches", 1, 1, extract_image_patches},
      {"IsFinite", 1, 1, same_shape},
      {"IsNan", 1, 1, same_shape},
      {"Log1p", 1, 1, same_shape},
      {"MatMul", 2, 1, matrix_product},
      {"MatrixBandPart", 3, 1, same_shape},
      {"MaxPool3D", 1, 1, pool_3d},
      {"MaxPoolWithArgmax", 1, 2, max_pool_with_argmax},
      {"Mul", 2, 1, like<Binary>},
      {"Multinomial", 2, 1, like<MULTINOMIAL>},
      {"RandomStandardNormal", 1, 1, like<Random>},
      {"RandomUniform", 1, 1, like<Random>},
      {"RandomUniformInt", 3, 1, like<Random>},
      {"RealDiv", 2, 1, like<Binary>},
      {"Roll", 3, 1, roll},
      {"Selu", 1, 1, same_shape},
      {"Sign", 1, 1, same_shape},
      {"Softplus", 1, 1, same_shape},
      {"SplitV", 3, 0, like<SPLIT_V>},
      {"Sub", 2, 1, like<Binary>},
      {"Tan", 1, 1, same_shape},
      {"atan2", 2, 1, same_shape},
  });
  return table;
}

}  // namespace shaper
