// Recurrent layers keep their state in variable tensors, which plain operators cannot write. So a
// layer is taken apart only where its framework starts each call from zero anyway.

#include "passes/edit/recurrent/gate_weights.h"
#include "passes/edit/recurrent/steps.h"
#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

using enum OpCode;

bool is_variable_state(Tensor state) { return state.value().is_variable(); }

/// Why the layer counts on the state that its last run has left; empty if it does not.
std::string_view need_of_state(const Patch& patch, const recurrent::Network& network) {
  const Tensors states = network.states();
  if (std::ranges::none_of(states, is_variable_state)) return {};
  if (patch.editor().inference().calls().is_called(patch.graph_id()))
    return "it lies in a called subgraph, and would lose its state between two runs of that";
  const auto is_visible = [](Tensor state) {
    return is_variable_state(state) && !recurrent::is_private_state(state);
  };
  if (std::ranges::any_of(states, is_visible))
    return "its state is also an input, an output or another operand, or has a first value";
  if (network.steps() == 1)
    return "it takes one step for each call, and would lose its state; add --expose_state";
  return {};
}

}  // namespace

void lstm_as_sequence(Patch& patch, Operator op) {
  Tensors operands = op.operands();
  const size_t all_operands = op.slot(Role::output_norm) + 1;
  if (!op.is(LSTM) && operands.size() == all_operands) return;
  operands.resize(all_operands);
  if (!op.is(LSTM)) return patch.change(op, operands, op.node().options);

  if (!recurrent::network_of(op) || op.node().results.size() != 1 || !op.result().is_float())
    return;
  const auto& old = op.options<schema::LSTMOptions>();
  operands[0] = patch.reshape(operands[0], at_rank(operands[0].dims(), 3));
  const Record options =
      patch.make(schema::CreateUnidirectionalSequenceLSTMOptions, op.activation(), old.cell_clip(),
                 old.proj_clip(), /*time_major=*/true, old.asymmetric_quantize_inputs(), false);
  patch.erase(op);
  patch.replace(op, {patch.op(UNIDIRECTIONAL_SEQUENCE_LSTM, operands, options, op.result())});
}

void recurrent_in_float(Patch& patch, Operator op) {
  const auto network = recurrent::network_of(op);
  if (!network || !op[Role::input].is_float() || need_of_state(patch, *network).empty()) return;
  Tensors operands = op.operands();
  if (std::ranges::none_of(operands, &Tensor::is_quantized)) return;
  for (Tensor& operand : operands) {
    if (operand.is_quantized()) operand = recurrent::real_weights(patch, operand);
  }
  patch.change(op, operands, patch.with_option(op, "asymmetric_quantize_inputs", 0));
}

void recurrent_steps(Patch& patch, Operator op) {
  const auto network = recurrent::network_of(op);
  if (!network) return;
  const std::string_view need = need_of_state(patch, *network);
  require(need.empty(), need);
  // ONE's converters may give a state as a constant or an input, which is then its first value.
  Tensors first_states;
  for (const Tensor state : network->states()) {
    const bool is_given = state && !is_variable_state(state);
    require(!is_given || state.is_float(), "its state is quantised, and not a variable");
    first_states.push_back(is_given ? patch.reshape(state, recurrent::state_dims(*network, state))
                                    : Tensor{});
  }
  recurrent::decompose(patch, *network, recurrent::Steps::looped_if_long, first_states);
}

}  // namespace shaper::lower
