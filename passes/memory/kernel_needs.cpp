// The sizes are those that traces of the runtime's allocator show, on x86-64 and 32-bit Arm. On the
// host they are those of the Python package, whose support for compressed tensors makes some
// larger.

#include "passes/memory/kernel_needs.h"

#include <algorithm>
#include <array>
#include <optional>

#include "ir/tensor/quantization.h"
#include "passes/memory/cmsis_nn_needs.h"
#include "passes/memory/custom_needs.h"

namespace shaper::memory {
namespace {

/// Far beyond any arena.
constexpr uint64_t most_arena_elements = uint64_t{1} << 36U;

constexpr StructSize tensor_size{64, 40};
constexpr StructSize quantization_size{24, 12};
constexpr uint64_t softmax_table_bytes = 513 * sizeof(int16_t);

struct KernelRow {
  std::vector<OpCode> codes;
  StructSize options{};
  StructSize data{};
};

std::vector<KernelRow> layer_rows() {
  using enum OpCode;
  return {{{CONV_2D, DEPTHWISE_CONV_2D}, {28}, {80, 56, 60}},
          {{TRANSPOSE_CONV}, {20}, {88, 72, 76}},
          // Its options take 16 bytes in older runtimes.
          {{FULLY_CONNECTED}, {32, 24}, {72, 48, 72}},
          {{BATCH_MATMUL}, {4}, {32, 16, 36}},
          {{AVERAGE_POOL_2D, MAX_POOL_2D}, {40}, {32, 32, 36}},
          {{L2_POOL_2D}, {40}},
          {{RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR}, {4}},
          {{SOFTMAX}, {4}, {80, 56, 64}},
          {{LOG_SOFTMAX}},
          {{L2_NORMALIZATION}, {4}, {4}},
          {{SVDF}, {12}, {36, 36, 40}},
          {{UNIDIRECTIONAL_SEQUENCE_LSTM}, {16}, {688, 688, 912}},
          {{IF, WHILE}, {8}, {8}},
          {{CALL_ONCE}, {4}, {8}},
          {{VAR_HANDLE}, {16, 8}, {4}},
          {{ASSIGN_VARIABLE}, {}, {4, 0}},
          {{READ_VARIABLE}}};
}

std::vector<KernelRow> arithmetic_rows() {
  using enum OpCode;
  return {{{ADD}, {8}, {60}},
          {{SUB}, {8}, {52}},
          {{MUL}, {4}, {36}},
          {{DIV}, {4}, {28}},
          {{SQUARED_DIFFERENCE}, {}, {112}},
          {{EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL}, {}, {32}},
          {{ABS, RSQRT, RELU, PRELU, HARD_SWISH, QUANTIZE, DEQUANTIZE}, {}, {32}},
          {{LOGISTIC, TANH, RELU6, SELECT_V2}, {}, {16}},
          {{LEAKY_RELU}, {4}, {24}},
          {{ELU}, {}, {256}},
          {{MEAN, SUM, REDUCE_MAX, REDUCE_MIN, REDUCE_ALL}, {4}, {44}},
          {{ARG_MAX, ARG_MIN, CUMSUM}, {4}},
          {{CAST}, {8}},
          {{ADD_N, MAXIMUM, MINIMUM, FLOOR_DIV, FLOOR_MOD, LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT}},
          {{CEIL, COS, EXP, FLOOR, LOG, NEG, ROUND, SIN, SQRT, SQUARE, ZEROS_LIKE}}};
}

std::vector<KernelRow> movement_rows() {
  using enum OpCode;
  return {{{RESHAPE, SQUEEZE}, {36}},
          {{CONCATENATION}, {8}, {80, 24}},
          {{STRIDED_SLICE}, {24}, {84}},
          {{PAD, PADV2}, {}, {56}},
          {{MIRROR_PAD}, {4}, {20}},
          {{SPACE_TO_BATCH_ND}, {}, {4}},
          {{PACK, UNPACK, GATHER}, {8}},
          {{SHAPE, SPLIT, SPLIT_V, DEPTH_TO_SPACE, SPACE_TO_DEPTH}, {4}},
          {{EXPAND_DIMS, TRANSPOSE, SLICE, DYNAMIC_UPDATE_SLICE, GATHER_ND, EMBEDDING_LOOKUP}},
          {{BROADCAST_TO, BROADCAST_ARGS, REVERSE_V2, BATCH_TO_SPACE_ND, FILL}}};
}

const KernelRow* kernel_row(OpCode code) {
  static const auto rows = [] {
    std::array<std::optional<KernelRow>, all_codes.size()> by_code;
    for (const auto& family : {layer_rows(), arithmetic_rows(), movement_rows()}) {
      for (const KernelRow& row : family) {
        for (const OpCode each : row.codes) by_code[row_of(each)] = row;
      }
    }
    return by_code;
  }();
  const std::optional<KernelRow>& row = rows[row_of(code)];
  return row ? &*row : nullptr;
}

bool is_narrow(Tensor tensor) {
  return tensor.type() == TensorType::INT8 || tensor.type() == TensorType::INT16;
}

bool is_convolution(Operator op) {
  using enum OpCode;
  return op.is(CONV_2D) || op.is(DEPTHWISE_CONV_2D) || op.is(TRANSPOSE_CONV);
}

/// A `TfLiteIntArray`.
uint64_t list_bytes(uint64_t length) { return sizeof(int32_t) * (length + 1); }

/// It keeps a transposed copy of each operand that does not lie as it wants.
void add_matmul_needs(Operator op, Flavor flavor, KernelNeeds& needs) {
  const auto keep_copy = [&](Tensor tensor) {
    needs.keep(eval_tensor_size.in(flavor));
    needs.keep(list_bytes(tensor.rank()));
    needs.keep(runtime_bytes(tensor));
  };
  const auto& options = op.options<schema::BatchMatMulOptions>();
  if (options.adjoint_lhs()) keep_copy(op[Role::left]);
  if (!options.adjoint_rhs()) keep_copy(op[Role::right]);
  if (is_narrow(op[Role::left])) needs.keep(7 * sizeof(int32_t));
}

/// Multipliers and shifts for each channel, tables, and the data of kernels that make it late.
void add_prepared_data(Operator op, Flavor flavor, KernelNeeds& needs) {
  using enum OpCode;
  const bool is_quantized = is_narrow(op.result());
  switch (op.code()) {
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
      if (has_cmsis_nn(flavor) && !is_quantized) return;
      [[fallthrough]];
    case TRANSPOSE_CONV: return needs.keep(sizeof(int32_t) * size_along(op.result(), 3), 2);
    case FULLY_CONNECTED: {
      const size_t scales = Quantization(op[Role::weights].value()).scales().size();
      return needs.keep(is_quantized && scales > 1 ? sizeof(int32_t) * scales : 0, 2);
    }
    case BATCH_MATMUL: return add_matmul_needs(op, flavor, needs);
    case SOFTMAX:
      return needs.keep(op.operand(0).type() == TensorType::INT16 ? softmax_table_bytes : 0, 2);
    case ADD_N:
    case CUMSUM:
    case LOG_SOFTMAX: return needs.keep(is_quantized ? 10 * sizeof(int32_t) : 0);
    case EMBEDDING_LOOKUP: return needs.keep(2 * pointer_size.in(flavor));
    default: return;
  }
}

bool copies_result_shape(OpCode code) {
  using enum OpCode;
  constexpr std::array codes{BATCH_MATMUL, DEPTH_TO_SPACE, EMBEDDING_LOOKUP, GATHER,
                             GATHER_ND,    L2_POOL_2D,     SPACE_TO_DEPTH};
  return std::ranges::count(codes, code) > 0;
}

std::vector<uint64_t> reduction_scratch(Operator op) {
  std::vector<uint64_t> sizes;
  if ((op.is(OpCode::MEAN) || op.is(OpCode::SUM)) && is_narrow(op[Role::input]))
    sizes.push_back(sizeof(int32_t) * elements_in(op.result()));
  sizes.push_back(sizeof(int32_t) * op[Role::input].rank());
  sizes.push_back(sizeof(int32_t) * elements_in(op[Role::axes]));
  return sizes;
}

std::vector<uint64_t> transpose_conv_scratch(Operator op) {
  if (!is_narrow(op[Role::input])) return {};
  std::vector sizes{sizeof(int32_t) * runtime_bytes(op.result())};
  if (const Tensor bias = op[Role::bias]; bias && bias.type() == TensorType::INT16)
    sizes.push_back(sizeof(int64_t) * elements_in(bias));
  return sizes;
}

std::vector<uint64_t> reference_scratch(Operator op, Flavor flavor) {
  using enum OpCode;
  if (info(op.code()).family == Family::Reduction) return reduction_scratch(op);
  const auto input = [op] { return op[Role::input]; };
  switch (op.code()) {
    case ADD_N: return {pointer_size.in(flavor)*op.node().operands.size()};
    case MIRROR_PAD: return {sizeof(int32_t) * input().rank(), sizeof(int32_t) * input().rank()};
    case TRANSPOSE_CONV: return transpose_conv_scratch(op);
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
    case FULLY_CONNECTED:
      if (op.operand(1).type() != TensorType::INT4) return {};
      return {elements_in(op.operand(1))};
    case SVDF: {
      const uint64_t filtered = size_along(input(), 0) * size_along(op[Role::feature_weights], 0);
      if (input().is_float()) return {sizeof(float) * filtered};
      return {sizeof(int32_t) * filtered, sizeof(int32_t) * elements_in(op.result())};
    }
    case UNIDIRECTIONAL_SEQUENCE_LSTM: {
      const uint64_t gate = runtime_bytes(op[Role::cell_state]);
      return {gate, gate, gate, gate};
    }
    default: return {};
  }
}

}  // namespace

uint64_t elements_in(Tensor tensor) {
  const auto count =
      static_cast<uint64_t>(element_count(tensor.value().fact.shape).number().value_or(0));
  return std::min(count, most_arena_elements);
}

uint64_t size_along(Tensor tensor, size_t axis) {
  if (axis >= tensor.rank()) return 0;
  const auto size = static_cast<uint64_t>((*tensor.value().fact.shape)[axis].number().value_or(0));
  return std::min(size, most_arena_elements);
}

[[gnu::flatten]] uint64_t runtime_bytes(Tensor tensor) {
  if (tensor.type() == TensorType::RESOURCE) return sizeof(int32_t) * elements_in(tensor);
  return std::max<uint64_t>(byte_width(tensor.type()), 1) * elements_in(tensor);
}

uint64_t description_bytes(Tensor tensor, Flavor flavor) {
  if (!tensor) return 0;
  const size_t scales = tensor.is_quantized() ? Quantization(tensor.value()).scales().size() : 0;
  if (scales == 0) return tensor_size.in(flavor);
  return tensor_size.in(flavor) + quantization_size.in(flavor) +
         round_up(list_bytes(scales), pointer_size.in(flavor));
}

KernelNeeds kernel_needs(Operator op, Flavor flavor) {
  if (op.is(OpCode::CUSTOM)) return custom_needs(op, flavor);
  const KernelRow* row = kernel_row(op.code());
  if (row == nullptr) return {.is_known = false};
  const bool has_pointer = op.is(OpCode::VAR_HANDLE) || op.is(OpCode::FULLY_CONNECTED);
  KernelNeeds needs{.options = row->options.in(flavor),
                    .options_alignment = has_pointer ? pointer_size.in(flavor) : 1,
                    .initialized = round_up(row->data.in(flavor), arena_alignment),
                    .scratch = reference_scratch(op, flavor)};
  add_prepared_data(op, flavor, needs);
  if (copies_result_shape(op.code())) needs.keep(list_bytes(op.result().rank()));
  if (has_cmsis_nn(flavor)) adapt_to_cmsis_nn(op, flavor, needs);
  return needs;
}

std::vector<uint64_t> scratch_needs(Operator op, Flavor flavor) {
  if (op.is(OpCode::CUSTOM) || has_cmsis_nn(flavor)) return kernel_needs(op, flavor).scratch;
  return kernel_row(op.code()) == nullptr ? std::vector<uint64_t>{} : reference_scratch(op, flavor);
}

// A kernel gets a new description of a tensor each time that it asks, and none is freed before it
// has been prepared.
[[gnu::flatten]] uint64_t temporary_bytes(Operator op, Flavor flavor) {
  using enum OpCode;
  const auto of = [flavor](Tensor tensor) { return description_bytes(tensor, flavor); };
  const bool asks_for_one =
      op.has(Trait::calls) || op.is(PACK) || op.is(UNPACK) || op.is(SPLIT) || op.is(SPLIT_V);
  if (asks_for_one) return of(op.operand(0));
  uint64_t each_once = 0;
  for (const Tensor operand : op.operands()) each_once += of(operand);
  for (const Tensor result : op.results()) each_once += of(result);
  if (is_convolution(op))
    return each_once + of(op[Role::input]) + of(op[Role::filter]) + of(op.result());
  if (info(op.code()).family == Family::Reduction) return 2 * each_once;
  return each_once + (op.is(CONCATENATION) || op.is(TANH) ? of(op.operand(0)) : 0);
}

uint64_t persistent_bytes(Operator op, Flavor flavor) {
  const KernelNeeds needs = kernel_needs(op, flavor);
  return node_size.in(flavor) + needs.options + needs.initialized + needs.prepared +
         pointer_size.in(flavor)*needs.scratch.size() +
         eval_tensor_size.in(flavor)*op.node().results.size();
}

}  // namespace shaper::memory
