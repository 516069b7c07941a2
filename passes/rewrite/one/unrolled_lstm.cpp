// UNIDIRECTIONAL_SEQUENCE_LSTM, spelled out step by step for backends that keep no state.

#include <algorithm>

#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;

/// About what the operators and tensors of one step take in a file.
constexpr double bytes_per_lstm_step = 4096;

struct GateRoles {
  Role weights;
  Role recurrent;
  Role bias;
};

/// The input gate comes last, since it may be missing.
constexpr std::array lstm_gates{
    GateRoles{Role::input_to_forget, Role::recurrent_to_forget, Role::forget_bias},
    GateRoles{Role::input_to_cell, Role::recurrent_to_cell, Role::cell_bias},
    GateRoles{Role::input_to_output, Role::recurrent_to_output, Role::output_bias},
    GateRoles{Role::input_to_input, Role::recurrent_to_input, Role::input_bias}};

using LstmOptions = schema::UnidirectionalSequenceLSTMOptions;

bool is_private_zero_state(Tensor state) {
  return state.is_float() && state.value().is_variable() && state.has_one_reader() &&
         !state.value().is_input && !state.value().producer;
}

bool can_unroll(Operator lstm) {
  const Activation activation = lstm.activation();
  if (!lstm[Role::input].is_float() || lstm[Role::input].shape().value_or(Dims{}).size() != 3 ||
      lstm[Role::forget_norm] || lstm.options<LstmOptions>().diagonal_recurrent_tensors() ||
      (activation != Activation::TANH && !fusion::is_clamp(activation)))
    return false;
  return std::ranges::all_of(lstm.operands() | std::views::drop(1), [&](Tensor operand) {
    const bool is_state = operand == lstm[Role::output_state] || operand == lstm[Role::cell_state];
    return is_state ? is_private_zero_state(operand)
                    : !operand || fusion::are_plain_weights(operand);
  });
}

class LstmUnroller {
 public:
  LstmUnroller(Rewriter& rewriter, Operator lstm)
      : rewriter_(rewriter),
        lstm_(lstm),
        options_(lstm.options<LstmOptions>()),
        gates_(std::span(lstm_gates).first(lstm[Role::input_to_input] ? 4 : 3)),
        weights_(stacked(&GateRoles::weights)),
        recurrent_(stacked(&GateRoles::recurrent)),
        bias_(stacked(&GateRoles::bias)),
        last_axis_(rewriter.int32s({}, std::array<int64_t, 1>{1})) {}

  /// The output of the next step.
  Tensor step(Tensor x) {
    Tensor sums = apply(FULLY_CONNECTED, {x, weights_, bias_});
    if (output_) sums = apply(ADD, {sums, apply(FULLY_CONNECTED, {output_, recurrent_, {}})});
    const auto count = static_cast<int32_t>(gates_.size());
    const std::vector<Tensor> parts =
        rewriter_.add_several(SPLIT, {last_axis_, sums},
                              rewriter_.make(schema::CreateSplitOptions, count), gates_.size(), x);

    const Tensor forget = gate(parts[0], Role::cell_to_forget);
    const Tensor admit =
        count == 4 ? gate(parts[3], Role::cell_to_input) : apply(SUB, {number(1), forget});
    const Tensor update = apply(MUL, {admit, activated(parts[1])});
    cell_ = clipped(cell_ ? apply(ADD, {apply(MUL, {forget, cell_}), update}) : update,
                    options_.cell_clip());
    output_ = apply(MUL, {gate(parts[2], Role::cell_to_output), activated(cell_)});
    if (const Tensor projection = lstm_[Role::projection]) {
      output_ = clipped(apply(FULLY_CONNECTED, {output_, projection, lstm_[Role::projection_bias]}),
                        options_.proj_clip());
    }
    return output_;
  }

 private:
  Tensor apply(OpCode code, const std::vector<Tensor>& operands) {
    return rewriter_.add(code, operands);
  }
  Tensor number(float value) { return rewriter_.floats({}, {&value, 1}); }

  /// One operand of all gates, joined along the first axis.
  Tensor stacked(Role GateRoles::* role) {
    std::vector<float> all;
    for (const GateRoles& roles : gates_) {
      const std::vector<float> elements = *lstm_[roles.*role].floats();
      all.insert(all.end(), elements.begin(), elements.end());
    }
    Dims dims = *lstm_[gates_[0].*role].shape();
    dims[0] = dims[0] * std::ssize(gates_);
    return rewriter_.floats(dims, all);
  }

  Tensor gate(Tensor sum, Role peephole) {
    if (cell_ && lstm_[peephole]) sum = apply(ADD, {sum, apply(MUL, {cell_, lstm_[peephole]})});
    return apply(LOGISTIC, {sum});
  }

  Tensor activated(Tensor x) {
    const Activation activation = lstm_.activation();
    if (activation == Activation::NONE) return x;
    return apply(activation == Activation::TANH ? TANH : fusion::operator_of(activation), {x});
  }

  Tensor clipped(Tensor x, float bound) {
    return bound > 0 ? apply(MAXIMUM, {apply(MINIMUM, {x, number(bound)}), number(-bound)}) : x;
  }

  Rewriter& rewriter_;
  Operator lstm_;
  const LstmOptions& options_;
  std::span<const GateRoles> gates_;
  Tensor weights_;
  Tensor recurrent_;
  Tensor bias_;
  Tensor last_axis_;
  /// Null before the first step, where both are zero.
  Tensor cell_;
  Tensor output_;
};

}  // namespace

bool unroll_unidirseqlstm(Rewriter& rewriter, Operator /*op*/) {
  return rewriter.for_each(UNIDIRECTIONAL_SEQUENCE_LSTM, [&](Operator lstm) {
    // A called subgraph may run several times in one run, and count on its state.
    if (rewriter.inference().calls().is_called(rewriter.graph_id()) || !can_unroll(lstm))
      return false;
    const Tensor input = lstm[Role::input];
    const int32_t axis = lstm.options<LstmOptions>().time_major() ? 0 : 1;
    const auto count =
        static_cast<int32_t>((*input.shape())[static_cast<size_t>(axis)].number().value_or(0));
    if (count == 0 || !rewriter.budget().spend(count * bytes_per_lstm_step, 0)) return false;

    std::vector<Tensor> steps = rewriter.add_several(
        UNPACK, {input}, rewriter.make(schema::CreateUnpackOptions, count, axis),
        static_cast<size_t>(count), input);
    LstmUnroller unroller(rewriter, lstm);
    for (Tensor& step : steps) step = unroller.step(step);
    rewriter.become(lstm, PACK, steps, rewriter.make(schema::CreatePackOptions, count, axis));
    return true;
  });
}

}  // namespace shaper::rewrite
