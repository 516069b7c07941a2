// Recurrent cells and layers. Their state tensors are given, and fix the batch.

#include "passes/infer/algorithm.h"
#include "passes/infer/rules/kernel_checks.h"

namespace shaper {

using namespace ops;

namespace {

void require_state(Operation& op, size_t slot, Dim batch, Dim width) {
  if (!op.has(slot)) return;
  const Condition fits = equal(element_count(op.shape(slot)), batch * width);
  constexpr auto why = "the state must have an element for each batch entry and unit";
  // LiteRT runs only a state that is a variable. luci takes any, and the result does not need it.
  if (!op.operand(slot).is_variable() && decide(fits) == Answer::no) return op.disagreement(why);
  op.require(fits, why);
}

/// A sequence is [time, batch, depth] or [batch, time, depth].
struct Sequence {
  Sequence(Operation& op, bool time_major) : dims(op.dims(0, 3)), batch(dims[time_major ? 1 : 0]) {}
  [[nodiscard]] Dims with_depth(Dim depth) const { return {dims[0], dims[1], depth}; }

  Dims dims;
  Dim batch;
};

/// Where one direction of an LSTM has its operands. Each group lists the gates in one order.
struct LstmSlots {
  static constexpr size_t gates = 4;

  size_t input_weights;
  size_t output_state;  ///< The cell state follows it.
  size_t recurrent_weights = input_weights + gates;
  size_t peepholes = recurrent_weights + gates;  ///< The cell gate has none.
  size_t biases = peepholes + gates - 1;
  size_t projection = biases + gates;  ///< Its bias follows it.

  [[nodiscard]] Dim cells(const Operation& op) const {
    return op.dim(input_weights + gates - 1, 0);
  }
};

void check_gates(Operation& op, size_t first, const Dims& shape, size_t count = LstmSlots::gates) {
  for (size_t slot = first; slot < first + count; ++slot) {
    // Some converters write an empty tensor for one that is omitted.
    if (op.has(slot) && element_count(op.shape(slot)) != 0) check_shape(op, slot, shape);
  }
}

/// Checks one direction of an LSTM, and returns its output's depth.
Dim lstm_depth(Operation& op, const LstmSlots& slots, Dim batch, Dim input_depth) {
  const size_t recurrent_to_output = slots.recurrent_weights + LstmSlots::gates - 1;
  const Dim cells = slots.cells(op);
  const Dim depth = op.dim(recurrent_to_output, -1);
  require_state(op, slots.output_state, batch, depth);
  require_state(op, slots.output_state + 1, batch, cells);

  const Shape& recurrent = op.shape(recurrent_to_output);
  const bool is_diagonal = recurrent && recurrent->size() == 1;
  check_gates(op, slots.input_weights, {cells, input_depth});
  check_gates(op, slots.recurrent_weights, is_diagonal ? Dims{cells} : Dims{cells, depth});
  check_gates(op, slots.peepholes, {cells}, LstmSlots::gates - 1);
  // Only the input gate can be omitted, and then its weights are too.
  const bool has_input_gate =
      op.has(slots.input_weights) && element_count(op.shape(slots.input_weights)) != 0;
  for (size_t gate = has_input_gate ? 0 : 1; gate < LstmSlots::gates; ++gate) {
    if (op.has(slots.biases + gate)) check_shape(op, slots.biases + gate, {cells});
  }
  check_gates(op, slots.projection, {depth, cells}, 1);
  check_gates(op, slots.projection + 1, {depth}, 1);
  return depth;
}

template <class Lstm>
Dim one_way_lstm_depth(Op<Lstm>& op, Dim batch) {
  const Dim input_depth = op.same(op.dim(op.input, -1), op.dim(op.input_to_output, -1),
                                  "the input's depth must be the weights'");
  const LstmSlots slots{.input_weights = op.input_to_input, .output_state = op.output_state};
  check_gates(op, op.input_norm, {slots.cells(op)});
  return lstm_depth(op, slots, batch, input_depth);
}

/// Checks one direction of an RNN, whose operands start at `weights`, and returns its units.
Dim rnn_depth(Operation& op, size_t weights, Dim batch, Dim input_depth) {
  const Dim units = op.dims<2>(weights)[0];
  const size_t state = weights + 3;
  require_state(op, state, batch, units);
  check_shape(op, weights, {units, input_depth});
  check_shape(op, weights + 1, {units, units});
  check_element_count(op, weights + 2, units);
  if (op.operand(state).is_variable()) check_shape(op, state, {batch, units});
  return units;
}

/// Checks a second input of a bidirectional layer, and returns its depth if there is one.
Dim aux_depth(Operation& op, size_t slot, const Sequence& sequence) {
  if (!op.has(slot) || element_count(op.shape(slot)) == 0) return Dim::unknown();
  check_shape(op, slot, sequence.with_depth(Dim::unknown()));
  return op.dim(slot, -1);
}

void bidirectional_results(Operation& op, const Sequence& sequence, Dim forward, Dim backward,
                           bool merge) {
  op.expect_results(merge ? 1 : 2);
  op.result(0, sequence.with_depth(merge ? forward + backward : forward), op.computed_type(0));
  if (!merge) op.result(1, sequence.with_depth(backward), op.computed_type(0, 1));
}

/// The BASIC kernel has operands and results of its own, two of the latter scratch.
void basic_lstm(Operation& op) {
  enum Operand : uint8_t { input, previous_output, weights, bias, previous_state };
  const auto [batch, input_depth] = op.dims<2>(input);
  const auto [gates, depth] = op.dims<2>(weights);
  const Dim cells = op.dim(previous_output, -1);
  constexpr auto why = "the weights must fit the input and the previous output";
  check_size(op, equal(gates, cells * 4), why);
  check_size(op, equal(depth, input_depth + cells), why);
  check_size(op, equal(element_count(op.shape(bias)), gates), "each gate must have a bias");
  for (const size_t slot : {previous_output, previous_state}) {
    check_size(op, equal(op.dim(slot, 0), batch), "the state must have the input's batch");
    check_size(op, equal(op.dim(slot, -1), cells), "the state must have an element for each cell");
  }
  const Facts results{
      {.shape = op.dims(previous_output, 2), .type = op.computed_type(input)},
      {.shape = op.dims(previous_state, 2), .type = op.computed_type(previous_state, 1)},
      {.shape = Dims{batch, depth}, .type = op.computed_type(input, 2)},
      {.shape = Dims{batch, gates}, .type = op.computed_type(previous_state, 3)}};
  op.results(results);
}

}  // namespace

void Algorithm::visit(Op<LSTM>& op) {
  if (op.options().kernel_type() == schema::LSTMKernelType::BASIC) return basic_lstm(op);
  const Dim batch = op.dims<2>(op.input)[0];
  const Dim depth = one_way_lstm_depth(op, batch);
  const Dim cells = op.dim(op.input_to_output, 0);
  // Early converters made the scratch buffer and the state results too, ahead of the output.
  const std::array<Dim, 4> widths{cells * (op.has(op.input_to_input) ? 4 : 3), depth, cells, depth};
  if (op.result_count() != 3 && op.result_count() != widths.size()) op.expect_results(1);
  for (size_t i = 0; i < op.result_count(); ++i) {
    op.result(i, Dims{batch, widths.at(widths.size() - op.result_count() + i)},
              op.computed_type(op.input, i));
  }
}

void Algorithm::visit(Op<UNIDIRECTIONAL_SEQUENCE_LSTM>& op) {
  const Sequence sequence(op, op.options().time_major());
  op.result(sequence.with_depth(one_way_lstm_depth(op, sequence.batch)),
            op.computed_type(op.input));
}

void Algorithm::visit(Op<BIDIRECTIONAL_SEQUENCE_LSTM>& op) {
  const Sequence sequence(op, op.options().time_major());
  const LstmSlots forward{.input_weights = op.fw_input_to_input,
                          .output_state = op.fw_output_state};
  const LstmSlots backward{.input_weights = op.bw_input_to_input,
                           .output_state = op.bw_output_state};
  const Dim aux = aux_depth(op, op.aux_input, sequence);
  check_gates(op, op.fw_aux_to_input, {forward.cells(op), aux});
  check_gates(op, op.bw_aux_to_input, {backward.cells(op), aux});
  const Dim forward_depth = lstm_depth(op, forward, sequence.batch, sequence.dims[2]);
  const Dim backward_depth = lstm_depth(op, backward, sequence.batch, sequence.dims[2]);
  bidirectional_results(op, sequence, forward_depth, backward_depth, op.options().merge_outputs());
}

void Algorithm::visit(Op<RNN>& op) {
  const auto [batch, depth] = op.dims<2>(op.input);
  op.result({{batch, rnn_depth(op, op.weights, batch, depth)}}, op.computed_type(op.input));
}

void Algorithm::visit(Op<UNIDIRECTIONAL_SEQUENCE_RNN>& op) {
  const Sequence sequence(op, op.options().time_major());
  op.result(sequence.with_depth(rnn_depth(op, op.weights, sequence.batch, sequence.dims[2])),
            op.computed_type(op.input));
}

void Algorithm::visit(Op<BIDIRECTIONAL_SEQUENCE_RNN>& op) {
  const Sequence sequence(op, op.options().time_major());
  const Dim forward = rnn_depth(op, op.fw_weights, sequence.batch, sequence.dims[2]);
  const Dim backward = rnn_depth(op, op.bw_weights, sequence.batch, sequence.dims[2]);
  const Dim aux = aux_depth(op, op.aux_input, sequence);
  check_gates(op, op.fw_aux_weights, {forward, aux}, 1);
  check_gates(op, op.bw_aux_weights, {backward, aux}, 1);
  bidirectional_results(op, sequence, forward, backward, op.options().merge_outputs());
}

void Algorithm::visit(Op<SVDF>& op) {
  const auto [batch, depth] = op.dims<2>(op.input);
  const auto [filters, filter_depth] = op.dims<2>(op.feature_weights);
  const Dim rank = op.options().rank();
  op.same(depth, filter_depth, "the input's depth must be the weights'");
  op.require(divides(rank, filters), "the filters must fill whole units");
  const Dim memory = op.dim(op.time_weights, -1);
  require_state(op, op.state, batch, filters * memory);
  if (op.has(op.state) && op.operand(op.state).is_variable())
    check_shape(op, op.state, {batch, filters * memory});
  check_shape(op, op.time_weights, {filters, memory});
  check_element_count(op, op.bias, floor_div(filters, rank));
  op.result({{batch, floor_div(filters, rank)}}, op.computed_type(op.input));
}

void Algorithm::visit(Op<GRU>& op) {
  const auto [steps, batch, depth] = op.dims<3>(op.input);
  const Dim units = op.dim(op.state, -1);
  check_shape(op, op.hidden_hidden, {units * 3, units});
  check_shape(op, op.hidden_input, {units * 3, depth});
  check_element_count(op, op.hidden_hidden_bias, units * 3);
  check_element_count(op, op.hidden_input_bias, units * 3);
  op.result({{op.options().return_sequences() ? steps : 1, batch, units}},
            op.computed_type(op.input));
}

}  // namespace shaper
