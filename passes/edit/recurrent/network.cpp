#include "passes/edit/recurrent/network.h"

#include <algorithm>

namespace shaper::recurrent {
namespace {

using enum Role;

/// Some converters write an empty tensor for one that is omitted.
Tensor given(Operator op, size_t slot) {
  return is_statically_empty(op.operand(slot)) ? Tensor{} : op.operand(slot);
}

Tensor given(Operator op, Role role) { return given(op, op.slot(role)); }

Direction rnn_direction(Operator op, Role first_weights) {
  const size_t first = op.slot(first_weights);
  return {.feeds = {{op[input], {op.operand(first)}}},
          .recurrent_weights = {op.operand(first + 1)},
          .biases = {given(op, first + 2)},
          .states = {op.operand(first + 3)}};
}

/// The operands of four gates, which a file lists as input, forget, cell and output.
Tensors by_gate(Operator op, size_t first, bool has_input_gate) {
  Tensors operands{given(op, first + 1), given(op, first + 2), given(op, first + 3)};
  if (has_input_gate) operands.push_back(given(op, first));
  return operands;
}

Direction lstm_direction(Operator op, Role first_weights, Role first_state) {
  const size_t first = op.slot(first_weights);
  const auto slot = [&](Role role) {
    const auto& one_way = info(OpCode::LSTM);
    return first + one_way.slot(role) - one_way.slot(input_to_input);
  };
  const bool has_input_gate = static_cast<bool>(given(op, first));
  const auto gates = [&](size_t from) { return by_gate(op, from, has_input_gate); };
  const bool is_two_way = first_weights != input_to_input;
  return {.feeds = {{op[input], gates(first)}},
          .recurrent_weights = gates(slot(recurrent_to_input)),
          .biases = gates(slot(input_bias)),
          .states = {op[first_state], op.operand(op.slot(first_state) + 1)},
          .peepholes = {given(op, slot(cell_to_forget)), Tensor{}, given(op, slot(cell_to_output)),
                        given(op, slot(cell_to_input))},
          .norms = !is_two_way && given(op, forget_norm) ? gates(op.slot(input_norm)) : Tensors{},
          .projection = given(op, slot(projection)),
          .projection_bias = given(op, slot(projection_bias))};
}

/// A second input with weights feeds both directions. Without, it is the backward one's only input.
std::vector<Direction> two_ways(Operator op, Direction forward, Direction backward,
                                const Tensors& forward_weights, const Tensors& backward_weights) {
  backward.runs_backward = true;
  if (const Tensor second = given(op, aux_input); second && forward_weights[0]) {
    forward.feeds.push_back({second, forward_weights});
    backward.feeds.push_back({second, backward_weights});
  } else if (second) {
    backward.feeds[0].input = second;
  }
  return {std::move(forward), std::move(backward)};
}

std::vector<Direction> two_way_rnn(Operator op) {
  return two_ways(op, rnn_direction(op, fw_weights), rnn_direction(op, bw_weights),
                  {given(op, fw_aux_weights)}, {given(op, bw_aux_weights)});
}

std::vector<Direction> two_way_lstm(Operator op) {
  const auto second_weights = [&](Role first, Role main) {
    return by_gate(op, op.slot(first), static_cast<bool>(given(op, main)));
  };
  return two_ways(op, lstm_direction(op, fw_input_to_input, fw_output_state),
                  lstm_direction(op, bw_input_to_input, bw_output_state),
                  second_weights(fw_aux_to_input, fw_input_to_input),
                  second_weights(bw_aux_to_input, bw_input_to_input));
}

size_t time_axis_of(Operator op) {
  const bool is_time_major =
      op.is(OpCode::BIDIRECTIONAL_SEQUENCE_LSTM)
          ? op.options<schema::BidirectionalSequenceLSTMOptions>().time_major()
          : op.node().options.scalar("time_major") != 0;
  return is_time_major ? 0 : 1;
}

}  // namespace

Tensors Network::states() const {
  Tensors all;
  for (const Direction& direction : directions)
    std::ranges::copy(direction.states, std::back_inserter(all));
  return all;
}

std::optional<Network> network_of(Operator op) {
  using enum Network::Kind;
  switch (op.code()) {
    case OpCode::RNN: return Network{op, rnn, {rnn_direction(op, weights)}};
    case OpCode::SVDF: return Network{op, svdf, {rnn_direction(op, feature_weights)}};
    case OpCode::LSTM:
      if (op.options<schema::LSTMOptions>().kernel_type() != schema::LSTMKernelType::FULL) break;
      return Network{op, lstm, {lstm_direction(op, input_to_input, output_state)}};
    case OpCode::UNIDIRECTIONAL_SEQUENCE_RNN:
      return Network{op, rnn, {rnn_direction(op, weights)}, time_axis_of(op)};
    case OpCode::UNIDIRECTIONAL_SEQUENCE_LSTM:
      return Network{
          op, lstm, {lstm_direction(op, input_to_input, output_state)}, time_axis_of(op)};
    case OpCode::BIDIRECTIONAL_SEQUENCE_RNN:
      return Network{op, rnn, two_way_rnn(op), time_axis_of(op)};
    case OpCode::BIDIRECTIONAL_SEQUENCE_LSTM:
      return Network{op, lstm, two_way_lstm(op), time_axis_of(op)};
    default: break;
  }
  return std::nullopt;
}

Dims state_dims(const Network& network, Tensor state) {
  return {network.batch(), floor_div(element_count(state.shape()), network.batch())};
}

bool is_private_state(Tensor state) {
  const Value& value = state.value();
  return value.is_variable() && state.has_one_reader() && !value.is_computed() &&
         std::ranges::all_of(state.data(), std::logical_not{});
}

}  // namespace shaper::recurrent
