#include "passes/edit/recurrent/steps.h"

#include <algorithm>

#include "passes/edit/lists.h"
#include "passes/edit/loops.h"
#include "passes/edit/recurrent/cell.h"

namespace shaper::recurrent {
namespace {

using enum OpCode;

/// From here on, a loop takes less of the file and of a microcontroller's arena than its steps.
constexpr int64_t fewest_looped_steps = 5;
/// About what the operators and tensors of one step take in a file.
constexpr double bytes_per_step = 4096;
constexpr std::array<size_t, 3> batch_and_time_swapped{1, 0, 2};

/// A loop's body can have only constants of the graph around it.
bool has_constant_weights(const Network& network) {
  const Tensors states = network.states();
  return std::ranges::all_of(network.op.operands(), [&](Tensor operand) {
    return !operand || operand.is_plain_constant() || is_statically_empty(operand) ||
           operand == network.op[Role::input] || operand == network.op[Role::aux_input] ||
           std::ranges::count(states, operand) > 0;
  });
}

bool is_worth_a_loop(const Network& network) {
  return network.steps().number().value_or(fewest_looped_steps) >= fewest_looped_steps &&
         has_constant_weights(network);
}

/// Runs one direction over its inputs.
class Pass {
 public:
  Pass(Patch& patch, const Network& network, const Direction& direction, Tensors& states)
      : patch_(patch), network_(network), direction_(direction), states_(states) {
    for (const Feed& feed : direction.feeds) {
      inputs_.push_back(feed.input.is_float()
                            ? feed.input
                            : patch.op(DEQUANTIZE, {feed.input}, {}, TensorType::FLOAT32));
    }
  }

  Tensor single() { return Cell(patch_, network_, direction_).step(inputs_, states_); }

  Tensor unrolled() {
    const int64_t steps = require_number(network_.steps());
    require(steps > 0 && patch_.budget().spend(static_cast<double>(steps) * bytes_per_step, 0),
            "its sequence is empty, or too long to unroll");
    const auto count = static_cast<size_t>(steps);
    const auto axis = static_cast<int32_t>(*network_.time_axis);
    const Record unpacking =
        patch_.make(schema::CreateUnpackOptions, static_cast<int32_t>(steps), axis);
    std::vector<Tensors> inputs_by_step(count);
    for (const Tensor input : inputs_) {
      const Tensors rows = patch_.op(UNPACK, {input}, unpacking, input, count);
      for (size_t step = 0; step < count; ++step) inputs_by_step[step].push_back(rows[step]);
    }
    Cell cell(patch_, network_, direction_);
    Tensors outputs(count);
    for (size_t trip = 0; trip < count; ++trip) {
      const size_t step = direction_.runs_backward ? count - 1 - trip : trip;
      outputs[step] = cell.step(inputs_by_step[step], states_);
    }
    return patch_.op(PACK, outputs,
                     patch_.make(schema::CreatePackOptions, static_cast<int32_t>(steps), axis));
  }

  /// The loop carries the inputs, the states and the outputs, in this order and with time first.
  Tensor looped() {
    Tensors carried;
    for (const Tensor input : inputs_) carried.push_back(with_time_first(input));
    for (size_t i = 0; i < states_.size(); ++i)
      carried.push_back(states_[i] ? states_[i] : zeros(patch_, dims_of_state(i)));
    carried.push_back(zeros(patch_, {network_.steps(), network_.batch(), dims_of_state(0)[1]}));
    carried = add_loop(patch_, network_.steps(), carried,
                       [&](Patch& body, Tensor trip, Tensors& inner) { step(body, trip, inner); });
    states_.assign(carried.begin() + std::ssize(inputs_), carried.end() - 1);
    return with_time_first(carried.back());
  }

 private:
  [[nodiscard]] Dims dims_of_state(size_t index) const {
    return state_dims(network_, direction_.states[index]);
  }

  /// It is its own inverse.
  Tensor with_time_first(Tensor x) {
    if (network_.time_axis == 0U) return x;
    const Dims dims = x.dims();
    return network_.batch() == 1 ? patch_.reshape(x, {dims[1], dims[0], dims[2]})
                                 : patch_.transpose(x, batch_and_time_swapped);
  }

  void step(Patch& body, Tensor trip, Tensors& carried) const {
    const Tensor place = direction_.runs_backward
                             ? body.op(SUB, {body.integers({}, {network_.steps() - 1}), trip})
                             : trip;
    Tensors rows;
    for (size_t i = 0; i < inputs_.size(); ++i) rows.push_back(body.gather(carried[i], 0, place));
    Tensors states(carried.begin() + std::ssize(rows), carried.end() - 1);
    const Tensor output = Cell(body, network_, direction_).step(rows, states);
    std::ranges::copy(states, carried.begin() + std::ssize(rows));
    carried.back() = with_item(body, carried.back(), place, output);
  }

  Patch& patch_;
  const Network& network_;
  const Direction& direction_;
  Tensors& states_;
  Tensors inputs_;
};

void replace_results(Patch& patch, Operator op, Tensors outputs) {
  // Early converters made an LSTM's scratch buffer and state results too, ahead of the output.
  const size_t count = op.is(LSTM) ? 1 : op.node().results.size();
  const size_t first = op.node().results.size() - count;
  for (size_t index = 0; index < first; ++index)
    require(!op.result(index).value().is_read(), "its scratch buffer or state is read as a result");
  if (outputs.size() > count) outputs = {patch.concatenate(outputs, 2)};
  patch.erase(op);
  for (size_t index = 0; index < count; ++index) {
    const Tensor result = op.result(first + index);
    const Tensor real = outputs[index];
    patch.forward(result, result.is_float() ? real : patch.op(QUANTIZE, {real}, {}, result));
  }
}

/// For these forms, LiteRT's kernel departs from the operator's definition. Either could be what
/// the model's author has seen and wants.
void require_one_meaning(const Network& network) {
  const Operator op = network.op;
  require(network.kind != Network::Kind::lstm || op.activation() != Activation::NONE,
          "runtimes disagree on an LSTM without an activation");
  if (network.directions.size() < 2) return;
  const Feed& backward = network.directions[1].feeds[0];
  const bool is_hybrid = backward.weights[0].is_quantized();
  const bool is_rnn = network.kind == Network::Kind::rnn;
  require(backward.input == op[Role::input] || !(is_hybrid || (is_rnn && network.time_axis == 1U)),
          "LiteRT ignores its second input");
  require(!is_rnn || !is_hybrid || network.time_axis == 1U,
          "LiteRT runs over its sequence as many times as that has steps");
}

}  // namespace

void reserve_loops(Module& module) {
  size_t count = 0;
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      const auto network = network_of({module, {graph, node}});
      if (network && network->time_axis) count += network->directions.size();
    }
  }
  shaper::reserve_loops(module, count);
}

Tensors decompose(Patch& patch, const Network& network, Steps form, Tensors states) {
  const Tensor input = network.op[Role::input];
  require(input.rank() == (network.time_axis ? 3 : 2), "its input has no known rank");
  require(std::ranges::all_of(network.states(), &Tensor::operator bool), "it has no state operand");
  require(input.is_float() || input.is_quantized(), "it is neither FLOAT32 nor quantised");
  require_number(network.batch());
  require_one_meaning(network);
  patch.offer(input);
  states.resize(network.states().size());
  const bool is_looped = form == Steps::looped_if_long && is_worth_a_loop(network);
  Tensors outputs;
  auto next = states.begin();
  for (const Direction& direction : network.directions) {
    Tensors own(next, next + std::ssize(direction.states));
    Pass pass(patch, network, direction, own);
    if (!network.time_axis) {
      outputs.push_back(pass.single());
    } else {
      outputs.push_back(is_looped ? pass.looped() : pass.unrolled());
    }
    next = std::ranges::copy(own, next).out;
  }
  replace_results(patch, network.op, outputs);
  return states;
}

}  // namespace shaper::recurrent
