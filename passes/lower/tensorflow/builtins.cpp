// TensorFlow operators that one builtin computes. The converter leaves them for a rank or a type
// that the builtin once lacked, or because it was told to.

#include <algorithm>

#include "passes/lower/lowering.h"
#include "passes/lower/tensorflow/tensorflow.h"

namespace shaper::lower {
namespace {

using enum OpCode;

/// The builtin has the same operands, and options of the same names.
struct Twin {
  std::string_view name;
  OpCode code;
  size_t operands;  ///< 0 for any number.
  std::array<std::string_view, 5> options{};
};

// clang-format off
constexpr auto twins = std::to_array<Twin>({
    {"Abs", ABS, 1}, {"Add", ADD, 2}, {"AddN", ADD_N, 0}, {"AddV2", ADD, 2},
    {"All", REDUCE_ALL, 2, {"keep_dims"}}, {"Any", REDUCE_ANY, 2, {"keep_dims"}},
    {"BatchToSpaceND", BATCH_TO_SPACE_ND, 3},
    {"BroadcastTo", BROADCAST_TO, 2}, {"Ceil", CEIL, 1}, {"Cos", COS, 1},
    {"Cumsum", CUMSUM, 2, {"exclusive", "reverse"}},
    {"Elu", ELU, 1}, {"Equal", EQUAL, 2}, {"Exp", EXP, 1}, {"ExpandDims", EXPAND_DIMS, 2},
    {"Fill", FILL, 2}, {"Floor", FLOOR, 1}, {"FloorDiv", FLOOR_DIV, 2}, {"FloorMod", FLOOR_MOD, 2},
    {"GatherNd", GATHER_ND, 2}, {"Greater", GREATER, 2}, {"GreaterEqual", GREATER_EQUAL, 2},
    {"Less", LESS, 2}, {"LessEqual", LESS_EQUAL, 2}, {"Log", LOG, 1},
    {"LogSoftmax", LOG_SOFTMAX, 1}, {"LogicalAnd", LOGICAL_AND, 2}, {"LogicalNot", LOGICAL_NOT, 1},
    {"LogicalOr", LOGICAL_OR, 2}, {"Max", REDUCE_MAX, 2, {"keep_dims"}}, {"Maximum", MAXIMUM, 2},
    {"Min", REDUCE_MIN, 2, {"keep_dims"}}, {"Minimum", MINIMUM, 2}, {"Mul", MUL, 2},
    {"Neg", NEG, 1}, {"NotEqual", NOT_EQUAL, 2}, {"Pad", PAD, 2}, {"PadV2", PADV2, 3},
    {"Pow", POW, 2}, {"Prod", REDUCE_PROD, 2, {"keep_dims"}}, {"Range", RANGE, 3},
    {"Reshape", RESHAPE, 2}, {"ReverseV2", REVERSE_V2, 2}, {"Round", ROUND, 1}, {"Rsqrt", RSQRT, 1},
    {"Select", SELECT, 3}, {"SelectV2", SELECT_V2, 3}, {"Sigmoid", LOGISTIC, 1}, {"Sign", SIGN, 1},
    {"Sin", SIN, 1}, {"Slice", SLICE, 3}, {"SpaceToBatchND", SPACE_TO_BATCH_ND, 3},
    {"Sqrt", SQRT, 1}, {"Square", SQUARE, 1}, {"SquaredDifference", SQUARED_DIFFERENCE, 2},
    {"StridedSlice", STRIDED_SLICE, 4,
     {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}},
    {"Sub", SUB, 2}, {"Sum", SUM, 2, {"keep_dims"}}, {"Tanh", TANH, 1}, {"Tile", TILE, 2},
    {"Transpose", TRANSPOSE, 2}, {"ZerosLike", ZEROS_LIKE, 1}});
/// On integers, these builtins round otherwise or need a scale.
constexpr auto float_twins = std::to_array<Twin>({
    {"Mean", MEAN, 2, {"keep_dims"}}, {"RealDiv", DIV, 2}, {"Relu", RELU, 1}, {"Relu6", RELU6, 1}});
// clang-format on

/// The builtins take narrower integers for quantised ones, unless they only move them.
bool means_the_same(Operator op, OpCode code) {
  using enum TensorType;
  const auto is_plain = [&](Tensor each) {
    const TensorType type = each.type();
    return !each.is_quantized() &&
           (type == FLOAT32 || type == FLOAT16 || type == BOOL || is_index_type(type) ||
            (Node{.code = code}.has(Trait::moves) &&
             (type == INT8 || type == UINT8 || type == INT16)));
  };
  return std::ranges::all_of(op.operands(), is_plain) &&
         std::ranges::all_of(op.results(), is_plain);
}

void become_builtin(Patch& patch, Operator op, OpCode code, const Tensors& operands,
                    Record options) {
  require(means_the_same(op, code), "no builtin operator computes it in this type");
  require(!Node{.code = code}.has(Trait::broadcasts) || operands.size() != 2 ||
              operands[0].type() == operands[1].type(),
          "its operands differ in type");
  patch.become(op, code, operands, options);
}

bool become_twin(Patch& patch, Operator op, std::span<const Twin> table) {
  const auto twin = std::ranges::find(table, tensorflow_name(op.node()), &Twin::name);
  if (twin == table.end() ||
      !is_tensorflow(op, twin->name,
                     twin->operands > 0 ? twin->operands : op.node().operands.size()))
    return false;
  Record options;
  if (!twin->options[0].empty()) {
    const CustomOptions attributes(op.node());
    options = patch.module().storage.record(*info(twin->code).options, [&](TableWriter& writer) {
      for (const std::string_view name : twin->options) {
        if (const auto value = name.empty() ? std::nullopt : attributes.integer(name))
          writer.scalar(writer.type().find(name)->slot, *value);
      }
    });
  }
  become_builtin(patch, op, twin->code, op.operands(), options);
  return true;
}

bool is_among(Operator op, std::initializer_list<std::string_view> names, size_t operands) {
  return std::ranges::any_of(names, [&](auto name) { return is_tensorflow(op, name, operands); });
}

int32_t axis_in(Tensor operand) {
  const auto axis = operand.numbers();
  require(axis && axis->size() == 1 && std::abs(axis->front()) <= int64_t{max_rank},
          "its axis is not a constant");
  return static_cast<int32_t>(axis->front());
}

/// Unlike a sum, the difference keeps the sign of a zero.
Tensor broadcast_with(Patch& patch, Tensor x, Tensor other) {
  return same_shape(x, other) ? x : patch.op(SUB, {x, patch.op(ZEROS_LIKE, {other})});
}

/// Those with any number of operands or results.
void become_join_or_split(Patch& patch, Operator op, const CustomOptions& attributes) {
  Tensors operands = op.operands();
  const auto is = [&](std::string_view name, size_t inputs, size_t outputs) {
    return inputs > 0 && outputs > 0 && is_tensorflow(op, name, inputs, outputs);
  };
  const size_t results = op.node().results.size();
  const auto pieces = static_cast<int32_t>(results);
  const auto axis = static_cast<int32_t>(attributes.integer("axis").value_or(0));
  if (operands.size() > 1 && is("ConcatV2", operands.size(), 1)) {
    const Record options =
        patch.make(schema::CreateConcatenationOptions, axis_in(operands.back()), Activation::NONE);
    operands.pop_back();
    become_builtin(patch, op, CONCATENATION, operands, options);
  } else if (is("Pack", operands.size(), 1)) {
    become_builtin(
        patch, op, PACK, operands,
        patch.make(schema::CreatePackOptions, static_cast<int32_t>(operands.size()), axis));
  } else if (is("Unpack", 1, results)) {
    become_builtin(patch, op, UNPACK, operands,
                   patch.make(schema::CreateUnpackOptions, pieces, axis));
  } else if (is("Split", 2, results)) {
    become_builtin(patch, op, SPLIT, operands, patch.make(schema::CreateSplitOptions, pieces));
  } else if (is("SplitV", 3, results)) {
    become_builtin(patch, op, SPLIT_V, operands, patch.make(schema::CreateSplitVOptions, pieces));
  }
}

}  // namespace

void tensorflow_builtin(Patch& patch, Operator op) {
  const CustomOptions attributes(op.node());
  const bool is_flex = tensorflow_name(op.node()) != op.node().custom_name;
  require(!is_flex || !attributes.is_damaged(), "its options are damaged");
  const Tensor x = op.operand(0);
  // ADD_N needs two operands.
  if (is_among(op, {"AddN", "Identity", "Snapshot", "StopGradient"}, 1))
    return replace_tensorflow(patch, op, x);
  if (become_twin(patch, op, twins) || (x.is_float() && become_twin(patch, op, float_twins)))
    return;
  if (is_among(op, {"MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"}, 2)) {
    become_builtin(patch, op, BATCH_MATMUL, op.operands(),
                   patch.make(schema::CreateBatchMatMulOptions,
                              attributes.flag("transpose_a") || attributes.flag("adj_x"),
                              attributes.flag("transpose_b") || attributes.flag("adj_y"), false));
  } else if (is_tensorflow(op, "Atan2", 2)) {
    const Tensor y = op.operand(1);
    become_builtin(patch, op, ATAN2, {broadcast_with(patch, x, y), broadcast_with(patch, y, x)},
                   {});
  } else if (is_tensorflow(op, "BiasAdd", 2) && !attributes.text("data_format").starts_with("NC")) {
    become_builtin(patch, op, ADD, op.operands(), {});
  } else if (is_tensorflow(op, "Softmax", 1)) {
    become_builtin(patch, op, SOFTMAX, {x}, patch.make(schema::CreateSoftmaxOptions, 1.0F));
  } else if (is_tensorflow(op, "Cast", 1) && !attributes.flag("Truncate")) {
    become_builtin(patch, op, CAST, {x},
                   patch.make(schema::CreateCastOptions, x.type(), op.result().type()));
  } else if (is_tensorflow(op, "GatherV2", 3)) {
    const auto batch_dims = static_cast<int32_t>(attributes.integer("batch_dims").value_or(0));
    become_builtin(patch, op, GATHER, {x, op.operand(1)},
                   patch.make(schema::CreateGatherOptions, axis_in(op.operand(2)), batch_dims));
  } else {
    become_join_or_split(patch, op, attributes);
  }
}

}  // namespace shaper::lower
