#pragma once

#include <cstddef>
#include <cstdint>

namespace shaper {

/// The names of operands in ir/operators/operators.def. A pass asks for `op[Role::bias]`, whatever
/// slot that has in the operator at hand.
// clang-format off
enum class Role : uint8_t {
  alpha, aux_input, axes, axis, begin, beta, bias, binary, block, boxes, bw_aux_to_cell,
  bw_aux_to_forget, bw_aux_to_input, bw_aux_to_output, bw_aux_weights, bw_bias, bw_cell_bias,
  bw_cell_state, bw_cell_to_forget, bw_cell_to_input, bw_cell_to_output, bw_forget_bias,
  bw_input_bias, bw_input_to_cell, bw_input_to_forget, bw_input_to_input, bw_input_to_output,
  bw_output_bias, bw_output_state, bw_projection, bw_projection_bias, bw_recurrent_to_cell,
  bw_recurrent_to_forget, bw_recurrent_to_input, bw_recurrent_to_output, bw_recurrent_weights,
  bw_state, bw_weights, cell_bias, cell_norm, cell_state, cell_to_forget, cell_to_input,
  cell_to_output, clusters, condition, cos_table, crops, delta, dense_shape, depth, diagonal,
  dilations, end, entries, feature_weights, fill, filter, forget_bias, forget_norm, fw_aux_to_cell,
  fw_aux_to_forget, fw_aux_to_input, fw_aux_to_output, fw_aux_weights, fw_bias, fw_cell_bias,
  fw_cell_state, fw_cell_to_forget, fw_cell_to_input, fw_cell_to_output, fw_forget_bias,
  fw_input_bias, fw_input_to_cell, fw_input_to_forget, fw_input_to_input, fw_input_to_output,
  fw_output_bias, fw_output_state, fw_projection, fw_projection_bias, fw_recurrent_to_cell,
  fw_recurrent_to_forget, fw_recurrent_to_input, fw_recurrent_to_output, fw_recurrent_weights,
  fw_state, fw_weights, gamma, hash, hidden_hidden, hidden_hidden_bias, hidden_input,
  hidden_input_bias, high, ids, index, indices, initial, input, input_bias, input_norm,
  input_to_cell, input_to_forget, input_to_input, input_to_output, inputs, iou_threshold, k,
  key_cache, keys, left, lengths, limit, logits, lookups, low, mask, max_count, multiples,
  off_value, on_value, output_bias, output_norm, output_shape, output_state, paddings, permutation,
  position, projection, projection_bias, recurrent_to_cell, recurrent_to_forget, recurrent_to_input,
  recurrent_to_output, recurrent_weights, right, samples, scales, score_threshold, scores, segments,
  sigma, sin_table, size, sizes, start, starts, state, strides, table, target, time_weights, update,
  updates, value_cache, variable, weights, when_false, when_true, window, wk, wo, wq, wv,
  end_of_roles
};
// clang-format on

inline constexpr size_t role_count = static_cast<size_t>(Role::end_of_roles);

}  // namespace shaper
