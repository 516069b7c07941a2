// TensorFlow operators, carried as custom or Flex operators, that a builtin's shape function fits.

#include "passes/infer/algorithm.h"
#include "passes/infer/custom_options.h"
#include "passes/infer/rules/common.h"
#include "passes/infer/rules/custom.h"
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

bool max_pool_with_argmax(Operation& op) {
  const CustomOptions options(op.node());
  const auto sizes = options.integers("ksize");
  const auto strides = options.integers("strides");
  const std::string padding = options.text("padding");
  if (sizes.size() != 4 || strides.size() != 4 || (padding != "SAME" && padding != "VALID"))
    return false;
  Dims dims = op.dims(0, 4);
  for (const size_t axis : {1U, 2U}) {
    const shapes::Window window{padding == "SAME" ? schema::Padding::SAME : schema::Padding::VALID,
                                strides[axis]};
    dims[axis] = window.positions(op, dims[axis], sizes[axis]);
  }
  op.result(0, dims, op.computed_type(0));
  op.result(1, dims, op.stored_type(TensorType::INT64, 1));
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
      {"BatchMatMul", 2, 1, matrix_product},
      {"BatchMatMulV2", 2, 1, matrix_product},
      {"BatchMatMulV3", 2, 1, matrix_product},
      {"BroadcastTo", 2, 1, like<BROADCAST_TO>},
      {"Erf", 1, 1, same_shape},
      {"Erfc", 1, 1, same_shape},
      {"Expm1", 1, 1, same_shape},
      {"IsFinite", 1, 1, same_shape},
      {"IsNan", 1, 1, same_shape},
      {"Log1p", 1, 1, same_shape},
      {"MatMul", 2, 1, matrix_product},
      {"MatrixBandPart", 3, 1, same_shape},
      {"MaxPoolWithArgmax", 1, 2, max_pool_with_argmax},
      {"Mul", 2, 1, like<Binary>},
      {"RealDiv", 2, 1, like<Binary>},
      {"Roll", 3, 1, same_shape},
      {"Selu", 1, 1, same_shape},
      {"Softplus", 1, 1, same_shape},
      {"SplitV", 3, 0, like<SPLIT_V>},
      {"Sub", 2, 1, like<Binary>},
      {"Tan", 1, 1, same_shape},
  });
  return table;
}

}  // namespace shaper
