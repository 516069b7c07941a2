#include "passes/memory/micro_costs.h"

#include "ir/tensor/quantization.h"

namespace shaper::memory {
namespace {

constexpr uint64_t bytes_per_index = 4;
constexpr uint64_t bytes_per_pointer = 8;

constexpr uint64_t interpreter_bytes = 768;
constexpr uint64_t bytes_per_tensor = 24;
constexpr uint64_t bytes_per_node = 64;
/// A kernel's parsed options and its own data.
constexpr uint64_t bytes_per_layer = 104;
constexpr uint64_t bytes_per_formula = 48;
/// A multiplier and a shift.
constexpr uint64_t bytes_per_channel = 8;

uint64_t elements_in(Tensor tensor) {
  return static_cast<uint64_t>(element_count(tensor.shape()).number().value_or(0));
}

uint64_t size_along(Tensor tensor, size_t axis) {
  const Dims dims = tensor.shape().value_or(Dims{});
  return axis < dims.size() ? static_cast<uint64_t>(dims[axis].number().value_or(0)) : 0;
}

uint64_t index_bytes(Tensor tensor) {
  return bytes_per_index * tensor.shape().value_or(Dims{}).size();
}

bool is_narrow(Tensor tensor) {
  return tensor.type() == TensorType::INT8 || tensor.type() == TensorType::INT16;
}

std::vector<uint64_t> reduction_scratch(Operator op) {
  std::vector<uint64_t> sizes;
  if ((op.is(OpCode::MEAN) || op.is(OpCode::SUM)) && is_narrow(op[Role::input]))
    sizes.push_back(sizeof(int32_t) * elements_in(op.result()));
  sizes.push_back(index_bytes(op[Role::input]));
  sizes.push_back(bytes_per_index * elements_in(op[Role::axes]));
  return sizes;
}

uint64_t kernel_bytes(Operator op) {
  if (op.is(OpCode::BATCH_MATMUL)) {
    // It keeps transposed copies of its operands.
    const auto& options = op.options<schema::BatchMatMulOptions>();
    const uint64_t elements = (options.adjoint_lhs() ? elements_in(op.operand(0)) : 0) +
                              (options.adjoint_rhs() ? 0 : elements_in(op.operand(1)));
    return 2 * bytes_per_layer + elements * byte_width(op.result().type());
  }
  if (op.has(Trait::elementwise))
    return op.node().options || op.result().is_quantized() ? bytes_per_formula : 0;
  const bool only_moves = op.has(Trait::view) || op.is(OpCode::TRANSPOSE) || op.is(OpCode::SLICE);
  return only_moves ? 0 : bytes_per_layer;
}

}  // namespace

std::vector<uint64_t> scratch_buffers(Operator op) {
  using enum OpCode;
  if (info(op.code()).family == Family::Reduction) return reduction_scratch(op);
  const Tensor input = op[Role::input];
  switch (op.code()) {
    case ADD_N: return {bytes_per_pointer * op.node().operands.size()};
    case MIRROR_PAD: return {index_bytes(input), index_bytes(input)};
    case TRANSPOSE_CONV:
      if (!is_narrow(input)) return {};
      return {sizeof(int32_t) * byte_width(input.type()) * elements_in(op.result())};
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
    case FULLY_CONNECTED:
      if (op.operand(1).type() != TensorType::INT4) return {};
      return {elements_in(op.operand(1))};
    case SVDF: {
      const uint64_t filtered = size_along(input, 0) * size_along(op[Role::feature_weights], 0);
      if (input.is_float()) return {sizeof(float) * filtered};
      return {sizeof(int32_t) * filtered, sizeof(int32_t) * elements_in(op.result())};
    }
    case UNIDIRECTIONAL_SEQUENCE_LSTM: {
      const uint64_t gate =
          elements_in(op[Role::cell_state]) * byte_width(op[Role::cell_state].type());
      return {gate, gate, gate, gate};
    }
    default: return {};
  }
}

uint64_t persistent_bytes(Operator op) {
  const Tensor filter = op[Role::filter];
  const uint64_t channels = filter && is_narrow(op[Role::input])
                                ? size_along(op.result(), 3)
                                : Quantization(op[Role::weights].value()).scales().size();
  return bytes_per_node + kernel_bytes(op) + bytes_per_channel * channels +
         bytes_per_tensor * op.node().results.size();
}

uint64_t persistent_bytes(const Module& module) {
  uint64_t bytes = interpreter_bytes;
  for (const GraphId id : module.graph_ids()) {
    for (const NodeId node : module[id].schedule()) bytes += persistent_bytes({module, {id, node}});
    for (const ValueId value : module[id].value_ids()) {
      const Tensor tensor(module, {id, value});
      if (!tensor.value().producer) bytes += bytes_per_tensor;
      if (tensor.value().is_variable()) bytes += elements_in(tensor) * byte_width(tensor.type());
    }
  }
  return bytes;
}

}  // namespace shaper::memory
