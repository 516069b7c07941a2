// The GPU accelerator of LiteRT 2.4.1. What it refuses is read from its parser, in
// ml_drift_delegate/tflite/model_builder.cc, and what it gets wrong is found by running it:
// tests/differential/test_targets.py checks both.

#include <cmath>

#include "ir/formula/symbol.h"
#include "ir/tensor/quantization.h"
#include "passes/analysis/integer_bounds.h"
#include "passes/analysis/signs.h"
#include "passes/target/partitions.h"
#include "passes/target/tables/common_limits.h"
#include "passes/target/tables/gpu_axes.h"
#include "passes/target/tables/gpu_neighbours.h"

namespace shaper {
namespace gpu {
namespace {

using enum OpCode;
using enum TensorType;
using limits::is_grouped;
using limits::is_square_or_cube;
using limits::size_of;
using when::dims;
using when::either;
using when::option;
using when::Test;
using when::Types;
using when::unless;
using when::operator&&;  // NOLINT(misc-unused-using-decls): the check misses operators.

const Types reals{FLOAT32, FLOAT16, INT8, UINT8};
const Types numbers{FLOAT32, FLOAT16, INT8, UINT8, INT16, INT32};
const Types any_narrow{FLOAT32, FLOAT16, BFLOAT16, INT8, UINT8, INT16, UINT16, INT32, UINT32, BOOL};

Test stored(Role role) {
  return [role](Operator op) { return is_stored(op, op[role]); };
}

Test computed(Role role) {
  return [role](Operator op) { return is_computed(op, op[role]); };
}

Test any_stored(bool (*test)(Tensor)) {
  return [test](Operator op) {
    return limits::any_operand(op, [&](Tensor each) { return test(each) && is_stored(op, each); });
  };
}

Limit computed_input() {
  return {[](Operator op) { return !is_computed(op, data_of(op)); },
          "needs an input that is no constant"};
}

Limit distinct_operands(Test applies = [](Operator) { return true; }) {
  return wrong({std::move(applies) &&
                    [](Operator op) {
                      return limits::any_operand(op, [&](Tensor operand) {
                        return operand.value().uses.size() > 1 && is_computed(op, operand) &&
                               std::ranges::count(op.node().operands, operand.id()) > 1;
                      });
                    },
                "crashes where one tensor is two operands"});
}

Limit plain_half_weights() {
  return wrong({[](Operator op) {
                  return limits::any_operand(
                      op, [](Tensor operand) { return widens_half_weights(operand.producer()); });
                },
                "reads a FLOAT16 constant as zeros here"});
}

Limit unchanged_scale() {
  return wrong({limits::rescales(), "converts between scales, where LiteRT's kernel does not"});
}

Limit plain_int16() {
  return wrong(
      {[](Operator op) { return op.result().type() == INT16 && op.result().is_quantized(); },
       "ignores the scale of INT16 tensors"});
}

Limit int16_constant() {
  return wrong(
      {any_stored([](Tensor x) { return x.type() == INT16; }), "crashes on an INT16 constant"});
}

Limit clean_channels() {
  return wrong({spoils_spare_channels,
                "gives NaN in a later sum over channels whose number is no multiple of 4"});
}

Limit unmerged_channels() {
  return wrong({merges_other_channels,
                "merges a MUL or ADD with a layer that has other channels than its constant"});
}

Limit whole_channels(Test applies) {
  return wrong(
      {std::move(applies) && [](Operator op) { return has_spare_channels(op[Role::input]); },
       "misreads a last axis that is no multiple of 4"});
}

bool is_commutative(Operator op) {
  constexpr std::array codes{ADD,   ADD_N,     MUL,         MAXIMUM,   MINIMUM,
                             EQUAL, NOT_EQUAL, LOGICAL_AND, LOGICAL_OR};
  return std::ranges::count(codes, op.code()) > 0;
}

bool computes_two_ranks(Operator op) {
  return op.operand(0).rank() != op.operand(1).rank() && is_computed(op, op.operand(0)) &&
         is_computed(op, op.operand(1));
}

bool has_inexact_scalar(Operator op) {
  return limits::any_operand(op, [&](Tensor operand) {
    if (operand.type() != INT32 || product(dims(operand)) != 1 || !is_stored(op, operand))
      return false;
    const int64_t number = operand.numbers().value_or(std::vector<int64_t>{0}).front();
    return static_cast<int64_t>(static_cast<float>(number)) != number;
  });
}

/// It computes EXP(exponent * LOG(base)), which only a positive fraction excuses.
bool may_raise_negative_base(Operator op) {
  const Tensor exponent = op[Role::right];
  if (!exponent.is_plain_constant() || !exponent.is_float() || is_square_or_cube(exponent) ||
      is_provably_positive(op[Role::left]))
    return false;
  const bool may_be_negative = !is_provably_not_negative(op[Role::left]);
  return std::ranges::any_of(*exponent.floats(), [&](float each) {
    return each <= 0 || (may_be_negative && each == std::floor(each));
  });
}

std::vector<Limit> binary(std::vector<Limit> own = {}) {
  own.insert(
      own.end(),
      {{[](Operator op) {
          return !is_computed(op, op.operand(0)) && !is_computed(op, op.operand(1));
        },
        "needs an operand that is no constant"},
       {[](Operator op) {
          return op.operand(0) == op.operand(1) && !op.is(ADD) && !op.is(ADD_N) && !op.is(MUL);
        },
        "takes one tensor as both operands only in ADD and MUL"},
       {[](Operator op) {
          return computes_two_ranks(op) && op.operand(0).rank() * op.operand(1).rank() == 0;
        },
        "broadcasts no computed scalar"},
       {any_stored(
            [](Tensor x) { return when::has_type(x, {BOOL, INT16}) && product(dims(x)) == 1; }),
        "takes no single BOOL or INT16 constant"},
       wrong({misplaces_operands, "lines up a constant with other axes"}),
       wrong({[](Operator op) {
                const Tensor first = op.operand(0);
                return when::has_type(first, {INT32, BOOL}) && product(dims(first)) != 1 &&
                       is_stored(op, first) && !is_commutative(op);
              },
              "swaps the operands where the first is a constant of integers"}),
       wrong({has_inexact_scalar, "rounds an INT32 scalar to FLOAT32"}),
       wrong({[](Operator op) { return op.operand(0).is_quantized() && computes_two_ranks(op); },
              "misreads quantised operands of different ranks"}),
       wrong({when::input({INT32}) && limits::has_activation(),
              "misapplies a fused activation to INT32"})});
  return own;
}

bool bitcasts_narrow_type(Operator op) {
  return op.is(BITCAST) &&
         (byte_width(op[Role::input].type()) != 4 || byte_width(op.result().type()) != 4);
}

/// As far as the last few operators tell, such as an ARG_MAX over 21 classes.
Range bounds_of(Tensor integers) {
  constexpr size_t most_operators = 4;
  std::vector<Operator> chain;
  for (Operator op = integers.producer(); op && chain.size() < most_operators;
       op = op.operand(0).producer())
    chain.push_back(op);
  IntegerBounds bounds;
  for (const Operator op : chain | std::views::reverse) bounds.add(op);
  return bounds.of(integers);
}

bool narrows_to_bytes(Operator op) {
  const Tensor x = op[Role::input];
  return op.is(CAST) && when::has_type(x, {INT8, UINT8, INT16, INT32}) &&
         when::has_type(op.result(), {INT8, UINT8}) && x.type() != op.result().type() &&
         !integer_range(op.result().type())->contains(bounds_of(x));
}

std::vector<Kernels> elementwise_kernels() {
  const Limit raw_integers = wrong({[](Operator op) { return op.result().is_quantized(); },
                                    "applies the scale, where LiteRT's kernel does not"});
  const Limit slope = wrong({[](Operator op) {
                               const float alpha = op.options<schema::LeakyReluOptions>().alpha();
                               return alpha < 0 || alpha > 1;
                             },
                             "misreads a slope outside 0 to 1"});
  return {
      {{CEIL, ELU, EXP, FLOOR, GELU, HARD_SWISH, LOGISTIC, QUANTIZE, RELU, RELU6, RELU_N1_TO_1,
        ROUND, SQRT, SQUARE, TANH},
       reals,
       4,
       {computed_input(), {when::result({INT16, INT32}), "quantises only to 8 bits"}}},
      {{ABS, COS, SIGN, SIN}, numbers, 4, {computed_input()}},
      {{NEG}, numbers, 4, {computed_input(), wrong(limits::symmetric_negation())}},
      {{LOG, RSQRT}, reals, 4, {computed_input(), clean_channels()}},
      {{LEAKY_RELU}, reals, 4, {computed_input(), slope}},
      {{LOGICAL_NOT}, {BOOL}, 4, {computed_input()}},
      {{CAST, BITCAST},
       any_narrow,
       4,
       {computed_input(),
        {unless(when::result(any_narrow)), "has no 64-bit types"},
        wrong({[](Operator op) { return op.is(CAST) && op[Role::input].is_quantized(); },
               "casts the real numbers of a quantised tensor, not its integers"}),
        wrong({bitcasts_narrow_type, "reinterprets only one 32-bit type as another"}),
        wrong({narrows_to_bytes, "saturates a CAST to bytes, where LiteRT wraps"})}},
      {{CAST}, {INT4}, 4, {wrong({[](Operator) { return true; }, "crashes on a CAST of INT4"})}},
      {{ADD, MUL}, numbers, 4, binary({plain_int16(), unmerged_channels()})},
      {{SUB, RIGHT_SHIFT}, numbers, 4, binary({plain_int16()})},
      {{DIV}, numbers, 4, binary({plain_int16(), clean_channels()})},
      {{FLOOR_DIV, FLOOR_MOD}, numbers, 4, binary({raw_integers, clean_channels()})},
      {{MAXIMUM, MINIMUM}, numbers, 4, binary({unchanged_scale(), int16_constant()})},
      {{ATAN2, SQUARED_DIFFERENCE}, reals, 4, binary()},
      {{POW},
       reals,
       4,
       binary({wrong({[](Operator op) { return is_square_or_cube(op[Role::left]); },
                      "takes a base of 2 or 3 for the exponent"}),
               wrong({may_raise_negative_base,
                      "gives NaN for a negative base, and 0 for a base of 0"})})},
      {{EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL}, any_narrow, 4, binary()},
      {{LOGICAL_AND, LOGICAL_OR}, {BOOL}, 4, binary()},
      {{ADD_N},
       reals,
       4,
       binary({{[](Operator op) { return op.node().operands.size() != 2; },
                "adds only two tensors"}})},
      {{PRELU},
       reals,
       4,
       {computed_input(),
        {either(computed(Role::alpha), unless(takes_slopes)),
         "needs a constant slope for each channel, or for each element of an image"},
        wrong({[](Operator op) {
                 return product(dims(op[Role::alpha])) != size_of(op[Role::alpha], -1) &&
                        placed(op.result())[batch] != 1;
               },
               "fails on a slope for each element of several images"})}},
      {{SELECT, SELECT_V2},
       any_narrow,
       4,
       {{[](Operator op) {
           const auto fits = [&](Tensor branch) {
             return (branch.rank() <= 1 && product(dims(branch)) == 1) ||
                    same_shape(branch, op.result());
           };
           return !fits(op[Role::when_true]) || !fits(op[Role::when_false]);
         },
         "needs branches that are single numbers or of the result's shape"},
        wrong({misplaces_condition, "lines up a condition of a lower rank with other axes"}),
        distinct_operands(),
        plain_half_weights(),
        unchanged_scale()}},
  };
}

bool has_pointwise_filter(Operator op) {
  return size_of(op[Role::filter], height) * size_of(op[Role::filter], width) == 1;
}

/// It takes such a convolution for a FULLY_CONNECTED.
bool misreads_pointwise_filter(Operator op) {
  const Axes input = placed(op[Role::input]);
  const Axes result = placed(op.result());
  return when::has_type(op[Role::filter], {INT8, INT4}) && has_pointwise_filter(op) &&
         (is_grouped(op) || input[height] != result[height] || input[width] != result[width]);
}

bool broadcasts_batch(Operator op) {
  if (op[Role::right].rank() == 2 && is_stored(op, op[Role::right])) return false;
  for (int64_t axis = -4; axis < -2; ++axis) {
    const auto size = [&](Tensor side) {
      return std::ssize(dims(side)) < -axis ? 1 : size_of(side, axis);
    };
    if (size(op[Role::left]) != size(op[Role::right])) return true;
  }
  return false;
}

/// A constant lands with its 1s in front, and its readers look for it as for a computed tensor.
bool misplaces_unpacked_weights(Operator op) {
  const Tensor weights = op[Role::input];
  return is_stored(op, weights) && !widens_half_weights(op) && weights.rank() < 4 &&
         size_of(weights, 0) != 1;
}

bool is_known_composite(Operator op) {
  const std::string_view name = text_of(op.options<schema::StableHLOCompositeOptions>().name());
  return name == "odml.group_norm" || name == "odml.rms_norm" ||
         name == "odml.scaled_dot_product_attention";
}

std::vector<Kernels> layer_kernels() {
  const auto biased = [](Role weights, std::vector<Limit> own) {
    own.insert(own.end(), {computed_input(),
                           {computed(weights) && computed(Role::bias),
                            "needs constant weights or a constant bias"},
                           wrong({computed(Role::bias), "crashes on a computed bias"}),
                           unmerged_channels()});
    return own;
  };
  return {
      {{CONV_2D},
       reals,
       4,
       biased(Role::filter, {wrong({misreads_pointwise_filter,
                                    "ignores the strides and groups of a quantised 1 x 1 filter"}),
                             wrong({computed(Role::filter) && Test(is_grouped),
                                    "ignores the groups of a computed filter"}),
                             distinct_operands()})},
      {{DEPTHWISE_CONV_2D},
       reals,
       4,
       biased(Role::filter,
              {limits::true_depth_multiplier(),
               wrong({computed(Role::filter) && Test(is_grouped),
                      "crashes on a computed filter with a depth_multiplier"}),
               wrong({Test(has_pointwise_filter) && Test(is_grouped) &&
                          [](Operator op) { return size_of(op[Role::input], channels) != 1; },
                      "misreads a 1 x 1 filter with a depth_multiplier"}),
               distinct_operands()})},
      {{TRANSPOSE_CONV},
       reals,
       4,
       {computed_input(),
        {computed(Role::bias), "needs a constant bias"},
        {computed(Role::output_shape), "needs a constant output shape"},
        wrong({misplaces_crop, "crops the result of SAME padding elsewhere"}),
        wrong(limits::no_activation()),
        unmerged_channels()}},
      {{FULLY_CONNECTED},
       reals,
       4,
       biased(Role::weights,
              {limits::plain_weights_format(),
               {when::weights(UINT8), "takes no UINT8 weights"},
               wrong({misplaces_rows,
                      "does not reshape the input, nor the result of quantised weights"}),
               wrong({computed(Role::weights) && when::given(Role::bias),
                      "drops the bias beside computed weights"}),
               distinct_operands()})},
      {{BATCH_MATMUL},
       reals,
       4,
       {{stored(Role::left), "takes no constant on the left"},
        {broadcasts_batch, "does not broadcast a batch"},
        distinct_operands([](Operator op) { return placed(op[Role::left])[batch] == 1; }),
        unmerged_channels()}},
      {{AVERAGE_POOL_2D, MAX_POOL_2D}, reals, 4, {computed_input(), unchanged_scale()}},
      {{RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR},
       reals,
       4,
       {computed_input(), limits::constant_parameters(), unchanged_scale()}},
      {{SOFTMAX},
       reals,
       4,
       {computed_input(), limits::unit_beta(),
        wrong({unless(when::rank_above(1)), "gives ones for a vector"}),
        wrong({may_read_masked_channels, "gives NaN for most rows that start with -inf"})}},
      {{DEQUANTIZE},
       reals,
       max_rank,
       {{[](Operator op) {
           const size_t axes = op.result().rank();
           return !widens_half_weights(op) &&
                  (axes > 4 || (axes < 2 && is_stored(op, op[Role::input])));
         },
         "takes rank 4 at most, and a constant of rank 2 at least"},
        {[](Operator op) {
           return is_computed(op, op[Role::input]) &&
                  !Quantization(op[Role::input].value()).is_per_tensor();
         },
         "needs one scale for a computed tensor"},
        wrong({misplaces_unpacked_weights, "fails to load a constant of rank 2 or 3"})}},
      {{LSTM},
       reals,
       4,
       {{[](Operator op) { return op.activation() != Activation::TANH; },
         "needs the activation TANH"}}},
      {{STABLEHLO_COMPOSITE},
       reals,
       4,
       {{unless(is_known_composite), "has no kernel for this composite"},
        wrong({is_known_composite, "crashes on this composite"})}},
      {.codes = {CUSTOM},
       .types = reals,
       .rank = 4,
       .custom_names = {"Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D",
                        "Resampler"}},
  };
}

std::vector<Limit> fixed(std::vector<Limit> own = {}) {
  own.insert(own.end(),
             {computed_input(), limits::constant_parameters(), limits::int32_parameters()});
  return own;
}

Test along_channels(Role axes) {
  return [axes](Operator op) { return works_along_channels(op, axes); };
}

std::vector<Kernels> reduction_kernels() {
  return {
      {{MEAN}, reals, 4, fixed()},
      {{SUM, REDUCE_PROD}, numbers, 4, fixed({plain_int16()})},
      {{REDUCE_MAX, REDUCE_MIN}, numbers, 4, fixed()},
      {{REDUCE_ALL, REDUCE_ANY}, {BOOL}, 4, fixed()},
      {{ARG_MAX},
       numbers,
       4,
       fixed({{unless(when::result({INT32})), "gives INT32 indices only"},
              whole_channels(along_channels(Role::axis))})},
      {{TOPK_V2},
       reals,
       4,
       fixed({wrong(
           {[](Operator op) { return size_of(op[Role::input], -1).number().value_or(1) % 4 != 0; },
            "misreads a last axis that is no multiple of 4"})})},
      {{CUMSUM},
       {FLOAT32, FLOAT16},
       4,
       fixed({wrong({either(option("exclusive"), option("reverse")),
                     "ignores exclusive and reverse"}),
              wrong({misplaces_sum,
                     "sums along another axis for a negative one, and for most first ones"})})},
  };
}

bool has_infinite_fill(Operator op) {
  return std::isinf(op[Role::fill].single_float().value_or(0)) && !is_merged_into_reader(op);
}

bool holds_plain_bytes(Tensor x) { return when::has_type(x, {INT8, UINT8}) && !x.is_quantized(); }

Limit plain_byte_constant() {
  return wrong({any_stored(holds_plain_bytes), "crashes on a constant of bytes without a scale"});
}

bool misreads_table(Operator op) {
  const Tensor table = op[Role::table];
  const Quantization encoding(table.value());
  if (!table.is_quantized() || limits::is_blockwise(table)) return false;
  return !op.result().is_float() || !encoding.is_per_axis() || encoding.axis() != 0 ||
         !limits::is_symmetric(table);
}

/// Operands of any other shape are reshaped first, which makes them distinct.
bool packs_in_place(Operator op) {
  Dims piece = dims(op.result());
  const int64_t axis = op.options<schema::PackOptions>().axis();
  const auto place = static_cast<size_t>(axis < 0 ? axis + std::ssize(piece) : axis);
  if (place < piece.size()) piece[place] = 1;
  return placed(piece) == placed(op.operand(0));
}

std::vector<Kernels> movement_kernels() {
  const Limit image_rank{unless(when::rank_above(2)), "pads only at ranks 3 and 4"};
  const Limit paddings = wrong(
      {misplaces_paddings, "pads at rank 3 only a first size of 1, and never pads that size"});
  const auto slices = [](Slicing outcome) {
    return [outcome](Operator op) { return slicing_of(op) == outcome; };
  };
  return {
      {{RESHAPE},
       any_narrow,
       4,
       {computed_input(), limits::constant_parameters(), unchanged_scale()}},
      {{SLICE}, any_narrow, 4, fixed({unchanged_scale()})},
      {{STRIDED_SLICE},
       any_narrow,
       4,
       fixed({{either(option("ellipsis_mask"),
                      either(option("new_axis_mask"), option("shrink_axis_mask"))),
               "lacks the masks that add, drop or skip axes"},
              {slices(Slicing::refused), "needs a forward range within each axis"},
              wrong({slices(Slicing::wrong), "does not clamp a range, nor fill in a missing one"}),
              unchanged_scale()})},
      {{TRANSPOSE},
       any_narrow,
       4,
       fixed({{unless(when::rank_above(1)), "needs rank 2 or more"},
              wrong(limits::positive_permutation()),
              unchanged_scale()})},
      {{REVERSE_V2},
       any_narrow,
       4,
       fixed({whole_channels(along_channels(Role::axes) &&
                             [](Operator op) {
                               return size_of(op[Role::input], -1).number().value_or(5) > 4;
                             }),
              unchanged_scale()})},
      {{CONCATENATION},
       any_narrow,
       4,
       {wrong({[](Operator op) {
                 return op.node().operands.size() == 1 && !op.result().value().uses.empty();
               },
               "loses the result of joining a single tensor"}),
        plain_byte_constant(), int16_constant()}},
      {{PACK},
       any_narrow,
       4,
       {distinct_operands(packs_in_place), plain_half_weights(), int16_constant()}},
      {{SPLIT, SPLIT_V}, reals, 4, fixed({unchanged_scale()})},
      {{UNPACK}, reals, 4, {computed_input(), unchanged_scale()}},
      {{DEPTH_TO_SPACE, SPACE_TO_DEPTH},
       reals,
       4,
       {computed_input(),
        {[](Operator op) { return op.node().options.scalar("block_size") == 1; },
         "needs a block size above 1"},
        unchanged_scale()}},
      {{TILE}, numbers, 4, {computed_input(), limits::constant_parameters(), unchanged_scale()}},
      {{PAD, PADV2},
       any_narrow,
       4,
       fixed({image_rank,
              {computed(Role::fill), "needs a constant fill"},
              {when::operand(Role::fill, {BOOL}), "takes no BOOL fill"},
              paddings,
              wrong({either(unless(when::input(reals)), limits::any_tensor(holds_plain_bytes)),
                     "pads integers and BOOL to zeros"}),
              wrong({has_infinite_fill, "gives zeros for an infinite fill"}),
              wrong({loses_border, "merges it into its reader, which then has another border"}),
              unchanged_scale()})},
      {{MIRROR_PAD},
       reals,
       4,
       fixed({image_rank, {option("mode"), "only reflects"}, paddings, unchanged_scale()})},
      {{GATHER},
       any_narrow,
       4,
       {{stored(Role::input) && stored(Role::indices), "needs an operand that is no constant"},
        {[](Operator op) { return widens_half_weights(op[Role::input].producer()); },
         "takes no FLOAT16 table"},
        {unless(when::operand(Role::indices, {INT32})), "needs INT32 indices"},
        {[](Operator op) { return op[Role::indices].rank() != 1; }, "needs a vector of indices"},
        wrong(limits::no_batch_dims()),
        plain_byte_constant(),
        int16_constant(),
        unchanged_scale()}},
      {{EMBEDDING_LOOKUP},
       {FLOAT32, INT8, INT4, INT2},
       4,
       {{unless([](Operator op) { return is_constant(op.module(), op[Role::table].value()); }),
         "needs a constant table"},
        wrong({either(stored(Role::ids), [](Operator op) { return op[Role::table].rank() != 2; }),
               "crashes unless computed ids pick rows of a matrix"}),
        wrong({.is_hit = [](Operator op) { return limits::is_blockwise(op[Role::table]); },
               .reason = "crashes on a blockwise table",
               .spares_litert_lm = true}),
        wrong({misreads_table,
               "misreads a quantised table, unless each row has a scale and floats come out"})}},
      {{DYNAMIC_UPDATE_SLICE},
       any_narrow,
       4,
       {{either(stored(Role::start), unless(when::operand(Role::start, {INT32}))),
         "needs a computed INT32 start"},
        wrong({either(stored(Role::input), stored(Role::update)),
               "crashes on a constant input or update"}),
        wrong({misplaces_update, "ignores the start along the first axis below rank 4"}),
        distinct_operands(),
        unchanged_scale()}},
      {{ONE_HOT},
       {FLOAT32},
       4,
       {{unless(when::operand(Role::indices, {INT32})), "needs INT32 indices"},
        {[](Operator op) {
           const int64_t axis = op.options<schema::OneHotOptions>().axis();
           return axis != -1 && size_of(op[Role::indices], -1) != axis;
         },
         "needs the axis -1"},
        wrong({either(computed(Role::on_value), computed(Role::off_value)),
               "crashes on computed values"}),
        wrong({misplaces_ones, "misreads a single index, and most indices of rank 3"})}},
  };
}

bool has_unequal_branches(Operator op) {
  const std::vector<GraphId> branches = op.node().callees();
  const auto shapes = [&](GraphId id) {
    const Graph& graph = op.module()[id];
    return graph.outputs() |
           std::views::transform([&graph](ValueId each) { return graph[each].fact.shape; });
  };
  return op.is(IF) && !std::ranges::equal(shapes(branches.front()), shapes(branches.back()));
}

/// Whether LiteRT sizes some result only when it runs the operator.
bool has_data_dependent_shape(const Subgraph& subgraph) {
  const Graph& main = subgraph.module[GraphId(0)];
  const bool has_static_inputs = std::ranges::all_of(
      main.inputs(), [&](ValueId id) { return is_static(main[id].fact.shape); });
  const auto is_open = [&](Dim size) {
    return has_static_inputs ? !size.is_number() : !follows_from_input_sizes(size);
  };
  const Test takes_sizes_from_data = limits::any_parameter([&](Operator op, Role role) {
    const auto numbers = op[role].integers();
    return !is_constant(op.module(), op[role].value()) &&
           (!numbers || std::ranges::any_of(*numbers, is_open));
  });
  return std::ranges::any_of(subgraph.module[subgraph.id].schedule(), [&](NodeId node) {
    const Operator op(subgraph.module, {subgraph.id, node});
    const auto has_open_size = [&](Tensor result) {
      return std::ranges::any_of(dims(result), is_open);
    };
    const bool is_always_sized_late =
        op.is(UNIQUE) || op.is(WHERE) || op.is(EMBEDDING_LOOKUP_SPARSE);
    return !op.is(CUSTOM) &&
           (is_always_sized_late || takes_sizes_from_data(op) || has_unequal_branches(op) ||
            std::ranges::any_of(op.results(), has_open_size));
  });
}

/// An empty list of sizes or axes is never a tensor there.
bool has_empty_tensor(Operator op) {
  const auto is_empty_data = [&](Tensor operand) {
    return is_statically_empty(operand) &&
           (op.is(CONCATENATION) || operand.type() != INT32 || is_computed(op, operand));
  };
  return limits::any_operand(op, is_empty_data) ||
         std::ranges::any_of(op.results(), is_statically_empty);
}

bool branches_on_int64(const Subgraph& subgraph) {
  const Test has_int64 = limits::any_tensor([](Tensor each) { return each.type() == INT64; });
  return std::ranges::any_of(subgraph.module[subgraph.id].schedule(), [&](NodeId node) {
    const Operator op(subgraph.module, {subgraph.id, node});
    return op.is(IF) && has_int64(op);
  });
}

std::vector<SubgraphLimit> loading_limits() {
  return {{branches_on_int64, "fails to run an IF that takes or gives INT64",
           "convert the model with INT32 there"},
          {has_data_dependent_shape, "fails to load a subgraph with a data-dependent shape",
           "ask --explain what the shape depends on, and cut that off with --change_outputs"},
          {[](const Subgraph& graph) {
             return std::ranges::any_of(graph.module[graph.id].values(), &Value::is_variable);
           },
           "fails to load a variable tensor",
           "add --expose_state, which makes the state an input and an output"},
          {[](const Subgraph& graph) {
             return std::ranges::count(graph.module[graph.id].nodes(), STABLEHLO_SHIFT_LEFT,
                                       &Node::code) > 0;
           },
           "fails to load STABLEHLO_SHIFT_LEFT", "convert the model without it"}};
}

Versions highest_versions() {
  Versions highest{};
  for (const OpCode code : all_codes)
    highest[row_of(code)] = info(code).has(Trait::elementwise) ? 2 : INT32_MAX;
  const std::initializer_list<std::pair<int32_t, std::vector<OpCode>>> rows{
      {1, {CUMSUM, ONE_HOT, PRELU, RESHAPE, SELECT, SELECT_V2, TOPK_V2}},
      {2, {AVERAGE_POOL_2D, MAX_POOL_2D, SPACE_TO_DEPTH, STRIDED_SLICE}},
      {3, {FLOOR_DIV, GELU, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, TRANSPOSE_CONV}},
      {4, {LSTM, MAXIMUM, MINIMUM, SOFTMAX}},
      {5, {ABS, MIRROR_PAD, PAD, PADV2}},
      {6, {ADD, CONCATENATION, CONV_2D, DEPTHWISE_CONV_2D}},
      {8, {MUL, SLICE}},
      {9, {TRANSPOSE}},
      {14, {FULLY_CONNECTED}},
      {INT32_MAX, {CAST, DEQUANTIZE, HARD_SWISH, QUANTIZE}}};
  for (const auto& [version, codes] : rows) {
    for (const OpCode code : codes) highest[row_of(code)] = version;
  }
  return highest;
}

}  // namespace
}  // namespace gpu

const TargetTable& gpu_table() {
  static const Versions versions = gpu::highest_versions();
  static const TargetTable table{
      .name = "gpu",
      .summary =
          "The GPU accelerator of LiteRT 2.4.1, in FLOAT32. It takes only its largest partition.",
      .fallback = &litert_table(),
      .takes_one_partition = true,
      .kernels = limits::joined({gpu::elementwise_kernels(), gpu::layer_kernels(),
                                 gpu::reduction_kernels(), gpu::movement_kernels()}),
      .limits = {{[](Operator op) { return op.activation() == Activation::SIGN_BIT; },
                  "lacks the activation SIGN_BIT"},
                 wrong({gpu::has_empty_tensor, "crashes on an empty tensor"}),
                 wrong({gpu::joins_two_outputs, "loses the output that it copies to another"}),
                 wrong(
                     {gpu::meets_own_input, "fails to load a copy that is read beside its source"}),
                 wrong(limits::dense_tensors())},
      .subgraph_limits = gpu::loading_limits(),
      .merging =
          Merging{gpu::are_merged,
                  wrong({gpu::loses_output,
                         "merges it with its reader, though its result is also needed outside"})},
      .versions = &versions,
      .precisions = {Precision::int8, Precision::int4, Precision::float16, Precision::static_int8}};
  return table;
}

}  // namespace shaper
