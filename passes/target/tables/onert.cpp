// onert 0.1.0 with its CPU backend. tests/differential/test_targets.py checks this table on it.

#include "ir/tensor/quantization.h"
#include "passes/target/packed_weights.h"
#include "passes/target/tables/common_limits.h"

namespace shaper {
namespace {

bool onert_lacks_type(Tensor tensor) {
  using enum TensorType;
  return !when::has_type(tensor, {FLOAT32, INT32, UINT32, INT64, INT8, UINT8, BOOL});
}

bool onert_cannot_load(Tensor tensor) {
  return onert_lacks_type(tensor) || tensor.value().name.empty();
}

/// Whether every reader gives what it would if `rows` had come as a matrix.
bool onert_restores_rank(Operator op, Tensor rows) {
  const auto restores = [&](const Use& use) {
    const Operator reader = reader_at(op, use);
    if (reader.is(OpCode::RESHAPE)) return reader[Role::target].is_plain_constant();
    const Tensor other = reader.operand(use.slot == 0 ? 1 : 0);
    return reader.has(Trait::broadcasts) && reader.node().operands.size() == 2 &&
           (other.is_plain_constant() || other.value().is_input) && other.rank() >= rows.rank() &&
           product(part(when::dims(rows), 0, rows.rank() - 2)) == 1;
  };
  return rows.rank() > 2 && !rows.value().is_output() &&
         std::ranges::all_of(rows.value().uses, restores);
}

bool onert_loses_kept_dims(Operator op) {
  return op.options<schema::FullyConnectedOptions>().keep_num_dims() && op.result().rank() != 2 &&
         !onert_restores_rank(op, op.result());
}

bool onert_has_packed_blocks(Operator op) {
  return has_sparse_format(op[Role::weights], {0, 1}, {16, 1}) ||
         op.options<schema::FullyConnectedOptions>().weights_format() ==
             schema::FullyConnectedOptionsWeightsFormat::SHUFFLED16x1FLOAT32;
}

bool onert_lacks_sparse_format(Operator op) {
  return limits::any_operand(op, [&](Tensor operand) {
    return operand.value().traits.sparse &&
           !(operand == op[Role::weights] && op.is(OpCode::FULLY_CONNECTED) &&
             has_sparse_format(operand, {0, 1}, {16, 1}));
  });
}

bool onert_has_grouped_filter(Operator op) {
  const Dim channels = limits::size_of(op[Role::input], 3);
  const Dim in_group = limits::size_of(op[Role::filter], 3);
  return channels.is_number() && in_group.is_number() && channels != in_group;
}

/// These may turn out to form groups, or to contradict the depth_multiplier.
bool onert_has_dynamic_channels(Operator op) {
  return !limits::size_of(op[Role::input], 3).is_number() ||
         !limits::size_of(op[Role::filter], 3).is_number();
}

/// Its validator lets a reduction drop only some axes of four, which it tells by their sizes.
bool onert_refuses_dropped_axes(Operator op) {
  const Dims from = op[Role::input].shape().value_or(Dims{});
  const Dims to = op.result().shape().value_or(Dims{});
  if (from.size() != 4) return false;
  if (to.size() == 2) return to != Dims{from[0], from[3]};
  return to.size() == 3 && to != part(from, 0, 3);
}

bool onert_has_dynamic_loop(Operator op) {
  return std::ranges::any_of(op.node().callees(), [&](GraphId graph) {
    return std::ranges::any_of(op.module()[graph].schedule(), [&](NodeId node) {
      return limits::static_shapes().is_hit(Operator(op.module(), {graph, node}));
    });
  });
}

/// It keeps the memory for the condition then, which a later run of the loop may ask for again.
bool onert_has_idle_loop(Operator op) {
  const GraphId condition = op.node().callees().front();
  const std::vector<ValueId>& outputs = op.module()[condition].outputs();
  return !outputs.empty() &&
         Tensor(op.module(), {condition, outputs[0]}).numbers() == std::vector<int64_t>{0};
}

/// A branch that is known not to run may have other shapes than the results.
bool onert_misjudges_branch(Operator op) {
  const Graph& then = op.module()[op.node().callees().front()];
  for (size_t index = 0; index < then.outputs().size(); ++index) {
    if (then[then.outputs()[index]].fact.shape != op.result(index).shape()) return true;
  }
  return false;
}

/// It infers no shape after a RANGE with computed bounds, and so allocates the stored outputs.
bool onert_cannot_size_outputs(Operator op) {
  const Graph& graph = op.module()[op.ref().graph];
  const auto is_computed = [&](Tensor bound) { return !is_constant(op.module(), bound.value()); };
  const auto is_dynamic = [&](ValueId output) { return !is_static(graph[output].fact.shape); };
  return std::ranges::any_of(op.operands(), is_computed) &&
         std::ranges::any_of(graph.outputs(), is_dynamic);
}

/// Its loader gives those a type of their own, which few other kernels take.
bool onert_shares_cast_bytes(Operator op) {
  return std::ranges::any_of(std::array{op[Role::input], op.result()}, [&](Tensor bytes) {
    const auto casts = [&](const Use& use) { return reader_at(op, use).is(OpCode::CAST); };
    return bytes.type() == TensorType::UINT8 &&
           ((bytes.value().producer && bytes.made_by() != OpCode::CAST) ||
            !std::ranges::all_of(bytes.value().uses, casts));
  });
}

bool onert_selects_rows(Operator op) {
  return op[Role::condition].rank() == 1 && op.result().rank() > 1;
}

bool onert_has_scale_for_each_filter(Operator op) {
  const Tensor filter = op[Role::filter];
  return filter.type() == TensorType::INT8 && filter.is_plain_constant() &&
         limits::size_of(filter, 0) == std::ssize(Quantization(filter.value()).scales());
}

/// It sizes the buffer for the rounded input once, and for one image.
bool onert_outgrows_rounded_image(Operator op) {
  return !is_static(op[Role::input].shape()) || limits::size_of(op[Role::input], 0) != 1;
}

std::vector<Kernels> onert_layers() {
  using enum OpCode;
  using enum TensorType;
  using namespace when;
  using namespace limits;
  const Limit constant_filter{input({INT8}) && computed(Role::filter),
                              "needs a constant filter for INT8"};
  const Limit static_channels{onert_has_dynamic_channels, "needs a static number of channels",
                              static_shapes().advice};
  return {
      {{CONV_2D},
       {FLOAT32, UINT8, INT8},
       4,
       {wrong({Test(onert_has_grouped_filter) && unless(hybrid()),
               "computes grouped convolutions wrongly"}),
        {hybrid() && unless(onert_has_scale_for_each_filter),
         "needs FLOAT32 weights, or INT8 ones with a scale for each filter, for FLOAT32 data"},
        wrong({hybrid() && Test(onert_outgrows_rounded_image),
               "needs FLOAT32 weights for FLOAT32 data that is not one image of a static size"}),
        constant_filter,
        static_channels,
        needs_bias()}},
      {{DEPTHWISE_CONV_2D},
       {FLOAT32, UINT8, INT8},
       4,
       {float_weights(), needs_bias(), static_channels, true_depth_multiplier()}},
      {{FULLY_CONNECTED},
       {FLOAT32, UINT8},
       6,
       {wrong(no_quant_spec()),
        wrong(no_blocks()),
        wrong({onert_loses_kept_dims, "ignores keep_num_dims"}),
        bias_slot(),
        {input({UINT8}) && unless(weights(UINT8)), "needs UINT8 weights for UINT8 data"},
        {unless(rank_above(1)), "needs an input of rank 2 or more"},
        wrong({hybrid() && either(unless(weights(INT8)), has_several_scales),
               "needs FLOAT32 weights, or INT8 ones with one scale, for FLOAT32 data"}),
        wrong({hybrid() && option("asymmetric_quantize_inputs"),
               "ignores asymmetric_quantize_inputs"}),
        {hybrid() && [](Operator op) { return op.activation() == Activation::RELU_N1_TO_1; },
         "fuses no RELU_N1_TO_1 with INT8 weights"},
        plain_weights_format(),
        wrong({Test(onert_has_packed_blocks) && unless(has_one_row),
               "computes only the first row with shuffled weights, or sparse blocks of 16,1"}),
        wrong({[](Operator op) {
                 return op[Role::weights].value().traits.sparse && !op[Role::weights].is_float();
               },
               "misreads sparse weights that are not FLOAT32"})}},
      {{BATCH_MATMUL},
       {FLOAT32},
       4,
       {float_weights(), {unless(computed(Role::left)), "takes no constant on the left"}}},
      {{AVERAGE_POOL_2D}, {FLOAT32, UINT8, INT8}, 4},
      {{MAX_POOL_2D}, {FLOAT32, UINT8}, 4},
      {{RESIZE_BILINEAR},
       {FLOAT32, UINT8, INT8},
       4,
       {constant_parameters(), wrong({input({INT8}) && option("half_pixel_centers"),
                                      "computes half_pixel_centers wrongly for INT8"})}},
      {{SOFTMAX}, {FLOAT32, UINT8, INT8}, 6},
      {{LOG_SOFTMAX}, {FLOAT32, UINT8}, 6, {static_shapes()}},
      {{L2_NORMALIZATION}, {FLOAT32, UINT8}, 4, {wrong(no_activation())}},
      {{RMS_NORM}, {FLOAT32}, 4, {static_shapes(), {unless(rank_above(2)), "needs rank 3 or 4"}}},
      {{ROPE}, {FLOAT32}, 4, {static_shapes()}},
      {{IF},
       {},
       6,
       {static_shapes(), wrong(own_call_operands()),
        wrong({onert_misjudges_branch, "gives the results the shapes of the first branch",
               "add -O1, which keeps only the branch that runs"})}},
      {{WHILE},
       {},
       6,
       {{.is_hit = onert_has_dynamic_loop,
         .reason = "needs static shapes in a loop",
         .is_erratic = true},
        {onert_has_idle_loop, "may fail when a loop without trips runs again"},
        wrong(own_call_operands())}},
  };
}

std::vector<Kernels> onert_arithmetic() {
  using enum OpCode;
  using enum TensorType;
  using namespace when;
  using namespace limits;
  const std::vector<Limit> reduction{
      constant_parameters(),
      {onert_refuses_dropped_axes, "drops only the last axis of four, or the middle two"}};
  return {
      {{ADD, SUB, MUL}, {FLOAT32, INT32, INT64, UINT8, INT8}, 4},
      {{DIV, POW, SELECT_V2}, {FLOAT32}, 4},
      {{SQUARED_DIFFERENCE},
       {FLOAT32},
       4,
       {{[](Operator op) { return op.result().rank() == 0; }, "takes no two scalars"}}},
      {{MAXIMUM, MINIMUM}, {FLOAT32, UINT8}, 4, {wrong(one_scale())}},
      {{MINIMUM}, {INT32}, 4},
      {{SELECT}, {FLOAT32}, 4, {wrong({onert_selects_rows, "takes no condition for whole rows"})}},
      {{FLOOR_DIV}, {FLOAT32, INT32}, 4},
      {{FLOOR_MOD}, {FLOAT32, INT64}, 4},
      {{EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL},
       {FLOAT32, INT32, INT64, UINT8, BOOL},
       4},
      {{LOGICAL_AND, LOGICAL_OR}, {BOOL}, 4},
      {{LOGICAL_NOT}, {BOOL}, 6},
      {{ADD_N}, {FLOAT32, INT32}, 6, {static_shapes()}},
      {{ZEROS_LIKE}, {FLOAT32, INT32}, 6},
      {{ABS, COS, ELU, EXP, FLOOR, GELU, LEAKY_RELU, LOG, RELU, RELU6, ROUND, RSQRT, SIN, SQRT,
        SQUARE},
       {FLOAT32},
       6},
      {{LOGISTIC, TANH}, {FLOAT32, UINT8}, 6},
      {{NEG}, {FLOAT32, INT32, INT64}, 6},
      {{CAST},
       {FLOAT32, INT32, UINT32, INT64, UINT8, BOOL},
       6,
       {{result({INT8}), "does not cast to INT8"},
        {onert_shares_cast_bytes,
         "lets no other operator read or make the UINT8 tensors of a CAST"}}},
      {{QUANTIZE},
       {FLOAT32, UINT8, INT8},
       6,
       {wrong({input({FLOAT32}) && unless(result({UINT8})),
               "quantises FLOAT32 rightly only to UINT8"}),
        {either(input({UINT8}) && unless(result({INT8})), input({INT8}) && unless(result({UINT8}))),
         "requantises only from INT8 to UINT8 and back"}}},
      {{DEQUANTIZE}, {UINT8, INT8}, 6, {wrong(one_input_scale())}},
      {{MEAN}, {FLOAT32, UINT8}, 4, reduction},
      {{SUM, REDUCE_MAX, REDUCE_PROD}, {FLOAT32, INT32}, 4, reduction},
      {{REDUCE_ANY, REDUCE_ALL}, {BOOL}, 4, reduction},
      {{ARG_MAX, ARG_MIN}, {FLOAT32, INT32, UINT8}, 6, {constant_parameters(), int32_parameters()}},
  };
}

std::vector<Kernels> onert_movement() {
  using enum OpCode;
  using enum TensorType;
  using namespace when;
  using namespace limits;
  const std::vector<Limit> fixed{constant_parameters(), wrong(int32_parameters())};
  const Limit rank_four{unless(rank_above(3)), "needs rank 4"};
  return {
      {{RESHAPE},
       {},
       6,
       {{unless(given(Role::target)), "needs the new shape as an operand"},
        constant_parameters(),
        int32_parameters(),
        literal_zeros()}},
      {{SQUEEZE, SHAPE, RANK}, {}, 6},
      {{EXPAND_DIMS}, {}, 6, {constant_parameters()}},
      {{TRANSPOSE}, {FLOAT32, INT32, UINT8}, 4, {constant_parameters(), positive_permutation()}},
      {{CONCATENATION},
       {FLOAT32, INT32, INT64, UINT8, INT8},
       6,
       {wrong(no_activation()),
        {input({INT8}) && rescales(), "needs one scale for all INT8 tensors"}}},
      {{PACK, UNPACK}, {FLOAT32, INT32}, 6},
      {{SPLIT}, {FLOAT32, INT32, INT64, UINT8}, 6, fixed},
      {{SPLIT_V},
       {},
       max_rank,
       {wrong({[](Operator) { return true; }, "gives wrong values for any sizes"})}},
      {{SLICE}, {FLOAT32, UINT8}, 4, {constant_parameters()}},
      {{STRIDED_SLICE},
       {FLOAT32, INT32, INT64},
       4,
       {constant_parameters(), int32_parameters(), wrong(plain_strided_slice())}},
      {{GATHER}, {FLOAT32, INT32, UINT8}, 6, {wrong(no_batch_dims())}},
      {{PAD, PADV2},
       {FLOAT32, UINT8, INT8},
       4,
       {constant_parameters(), wrong(int32_parameters()), one_scale()}},
      {{TILE}, {FLOAT32}, 6, fixed},
      {{BROADCAST_TO}, {FLOAT32, INT32, UINT32}, 4, fixed},
      {{REVERSE_V2},
       {FLOAT32},
       6,
       {{[](Operator op) { return element_count(op[Role::axes].shape()) != 1; },
         "reverses one axis only"}}},
      {{DEPTH_TO_SPACE}, {FLOAT32, INT32, INT64, UINT8, INT8}, 4, {static_shapes()}},
      {{SPACE_TO_DEPTH}, {FLOAT32, UINT8}, 4, {static_shapes()}},
      {{SPACE_TO_BATCH_ND}, {FLOAT32, UINT8}, 4, {constant_parameters(), rank_four}},
      {{BATCH_TO_SPACE_ND},
       {FLOAT32, UINT8},
       4,
       {constant_parameters(), rank_four, static_shapes()}},
      {{FILL}, {FLOAT32, INT32, INT64}, 6, {constant_parameters()}},
      {{RANGE},
       {FLOAT32, INT32},
       1,
       {static_shapes(),
        wrong({onert_cannot_size_outputs, "needs constant bounds where an output is dynamic",
               static_shapes().advice})}},
      {{ONE_HOT},
       {FLOAT32},
       6,
       {constant_parameters(),
        wrong({operand(Role::indices, {INT64}), "reads INT64 indices as INT32"})}},
  };
}

}  // namespace

const TargetTable& onert_table() {
  static const TargetTable table{
      .name = "onert",
      .summary = "onert 0.1.0, the runtime of Samsung ONE, with its CPU backend.",
      .kernels = limits::joined({onert_layers(), onert_arithmetic(), onert_movement()}),
      .limits = {{onert_lacks_sparse_format,
                  "takes sparse tensors only as weights of FULLY_CONNECTED, in blocks of 16,1"},
                 {limits::any_tensor(onert_lacks_type),
                  "has only FLOAT32, INT32, UINT32, INT64, INT8, UINT8 and BOOL tensors"},
                 {limits::clamp_only().is_hit, "fuses no TANH or SIGN_BIT"},
                 limits::inline_weights(),
                 limits::plain_weights(),
                 wrong(limits::stated_options()),
                 wrong(limits::unread_outputs())},
      .subgraph_limits =
          {limits::one_signature(),
           limits::called_subgraphs(),
           limits::one_flatbuffer(),
           {limits::any_idle_tensor(onert_cannot_load),
            "needs a name and a type that it has for an unused tensor, too",
            "add -O1, and turn an unused input into a constant with --freeze_input"}},
      .precisions = {Precision::int8, Precision::static_int8}};
  return table;
}

}  // namespace shaper
