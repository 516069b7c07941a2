// Recurrent cells and layers. Their state tensors are given, and fix the batch.

#include "passes/infer/algorithm.h"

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

struct LstmSlots {
  size_t input_to_output;
  size_t recurrent_to_output;
  size_t output_state;
  size_t cell_state;
};

/// Checks one direction of an LSTM against its state, and returns its output's depth.
Dim lstm_depth(Operation& op, const LstmSlots& slots, Dim batch) {
  const Dim depth = op.dim(slots.recurrent_to_output, -1);
  require_state(op, slots.output_state, batch, depth);
  require_state(op, slots.cell_state, batch, op.dim(slots.input_to_output, 0));
  return depth;
}

template <class Lstm>
Dim one_way_lstm_depth(Op<Lstm>& op, Dim batch) {
  op.same(op.dim(op.input, -1), op.dim(op.input_to_output, -1),
          "the input's depth must be the weights'");
  return lstm_depth(
      op, {op.input_to_output, op.recurrent_to_output, op.output_state, op.cell_state}, batch);
}

Dim rnn_depth(Operation& op, size_t weights, size_t state, Dim batch) {
  const Dim units = op.dims<2>(weights)[0];
  require_state(op, state, batch, units);
  return units;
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
  const Dim batch = op.dims<2>(input)[0];
  const auto [gates, depth] = op.dims<2>(weights);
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
  const LstmSlots forward{op.fw_input_to_output, op.fw_recurrent_to_output, op.fw_output_state,
                          op.fw_cell_state};
  const LstmSlots backward{op.bw_input_to_output, op.bw_recurrent_to_output, op.bw_output_state,
                           op.bw_cell_state};
  bidirectional_results(op, sequence, lstm_depth(op, forward, sequence.batch),
                        lstm_depth(op, backward, sequence.batch), op.options().merge_outputs());
}

void Algorithm::visit(Op<RNN>& op) {
  const Dim batch = op.dims<2>(op.input)[0];
  op.result({{batch, rnn_depth(op, op.weights, op.state, batch)}}, op.computed_type(op.input));
}

void Algorithm::visit(Op<UNIDIRECTIONAL_SEQUENCE_RNN>& op) {
  const Sequence sequence(op, op.options().time_major());
  op.result(sequence.with_depth(rnn_depth(op, op.weights, op.state, sequence.batch)),
            op.computed_type(op.input));
}

void Algorithm::visit(Op<BIDIRECTIONAL_SEQUENCE_RNN>& op) {
  const Sequence sequence(op, op.options().time_major());
  bidirectional_results(op, sequence, rnn_depth(op, op.fw_weights, op.fw_state, sequence.batch),
                        rnn_depth(op, op.bw_weights, op.bw_state, sequence.batch),
                        op.options().merge_outputs());
}

void Algorithm::visit(Op<SVDF>& op) {
  const auto [batch, depth] = op.dims<2>(op.input);
  const auto [filters, filter_depth] = op.dims<2>(op.feature_weights);
  const Dim rank = op.options().rank();
  op.same(depth, filter_depth, "the input's depth must be the weights'");
  op.require(divides(rank, filters), "the filters must fill whole units");
  require_state(op, op.state, batch, filters * op.dim(op.time_weights, -1));
  op.result({{batch, floor_div(filters, rank)}}, op.computed_type(op.input));
}

void Algorithm::visit(Op<GRU>& op) {
  const auto [steps, batch, depth] = op.dims<3>(op.input);
  op.result({{op.options().return_sequences() ? steps : 1, batch, op.dim(op.state, -1)}},
            op.computed_type(op.input));
}

}  // namespace shaper
