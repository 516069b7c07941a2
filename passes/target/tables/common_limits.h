#pragma once

// Limits and conditions that several small runtimes have in common.

#include "passes/target/table.h"

namespace shaper::limits {

/// Some operand that is given.
bool any_operand(Operator op, const auto& test) {
  return std::ranges::any_of(op.node().operands, [&](ValueId id) {
    return id && test(Tensor(op.module(), {op.ref().graph, id}));
  });
}

/// Some operand that gives sizes, axes or paddings.
when::Test any_parameter(std::function<bool(Operator, Role)> test);
/// Some operand or result.
when::Test any_tensor(std::function<bool(Tensor)> test);
/// The operand is a list of numbers, one of them below zero.
when::Test negative(Role role);
when::Test has_activation();
when::Test hybrid();
/// Whether another tensor holds its scales, one for each block of a row.
bool is_blockwise(Tensor tensor);
/// Whether all its zero points are 0.
bool is_symmetric(Tensor tensor);
/// Whether its `quantized_dimension` is none of its axes.
bool has_stray_scale_axis(Tensor tensor);
/// Of the weights.
bool has_several_scales(Operator op);
/// Of the result.
bool has_zero_point(Operator op);
/// Of a convolution: its filter is not known to be as deep as its input.
bool is_grouped(Operator op);
/// Whether it is the single number 2 or 3.
bool is_square_or_cube(Tensor exponent);
/// Tensors of the result's type are encoded in several ways.
when::Test rescales();
/// Counted from the end if negative; unknown if there is no such axis.
Dim size_of(Tensor tensor, int64_t axis);

std::vector<Kernels> joined(std::initializer_list<std::vector<Kernels>> groups);

/// Some tensor that no operator reads or makes, and that no `Limit` therefore sees.
std::function<bool(const Subgraph&)> any_idle_tensor(std::function<bool(Tensor)> test);

SubgraphLimit one_signature();
SubgraphLimit called_subgraphs();
SubgraphLimit one_flatbuffer();

/// These two hold for every operand that gives sizes, axes or paddings.
Limit constant_parameters();
Limit int32_parameters();
Limit static_shapes();
Limit dense_tensors();
Limit inline_weights();
Limit plain_weights();
Limit stated_options();
Limit existing_scale_axis();
Limit true_depth_multiplier();
Limit clamp_only();
Limit unread_outputs();
/// Whether a plain operator reads this operand of a WHILE or IF too, where that does harm: if
/// another makes it, or if it is one of several such constants.
bool is_shared_with_kernel(Operator call, Tensor operand);
Limit own_call_operands();
/// The outputs of a WHILE's body that are one of its earlier inputs, which gets a new value too.
std::vector<size_t> overtaken_outputs(Operator loop);
Limit no_overtaken_outputs();
Limit symmetric_negation();
Limit one_scale();
Limit one_scale_for_int16();
/// For the quantised sums, differences and comparisons, which bring their operands to one scale.
Limit fractional_multipliers();
Limit literal_zeros();
Limit neighbouring_axes();
Limit no_activation();
Limit needs_bias();
Limit bias_slot();
Limit positive_permutation();
Limit plain_strided_slice();
Limit plain_weights_format();
Limit no_blocks();
Limit no_quant_spec();
Limit plain_lstm();
Limit all_lstm_operands();
Limit float_weights();
Limit one_type();
Limit one_input_scale();
Limit unit_beta();
Limit no_batch_dims();

}  // namespace shaper::limits
