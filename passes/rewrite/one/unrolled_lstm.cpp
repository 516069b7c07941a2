// UNIDIRECTIONAL_SEQUENCE_LSTM, unrolled step by step for backends that keep no state.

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
  if (!lstm[Role::input].is_float() || lstm[Role::input].rank() != 3 || lstm[Role::forget_norm] ||
      lstm.options<LstmOptions>().diagonal_recurrent_tensors() ||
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
  LstmUnroller(Patch& patch, Operator lstm)
      : patch_(patch),
        lstm_(lstm),
        options_(lstm.options<LstmOptions>()),
        gates_(std::span(lstm_gates).first(lstm[Role::input_to_input] ? 4 : 3)),
        weights_(stacked(&GateRoles::weights)),
        recurrent_(stacked(&GateRoles::recurrent)),
        bias_(stacked(&GateRoles::bias)),
        last_axis_(patch.int32s({}, std::array<int64_t, 1>{1})) {}

  /// The output of the next step.
  Tensor step(Tensor x) {
    Tensor sums = patch_.op(FULLY_CONNECTED, {x, weights_, bias_});
    if (output_)
      sums = patch_.op(ADD, {sums, patch_.op(FULLY_CONNECTED, {output_, recurrent_, {}})});
    const auto count = static_cast<int32_t>(gates_.size());
    const Tensors parts =
        patch_.op(SPLIT, {last_axis_, sums}, patch_.make(schema::CreateSplitOptions, count), x,
                  gates_.size());

    const Tensor forget = gate(parts[0], Role::cell_to_forget);
    const Tensor admit = count == 4 ? gate(parts[3], Role::cell_to_input)
                                    : patch_.op(SUB, {patch_.scalar(1), forget});
    const Tensor update = patch_.op(MUL, {admit, activated(parts[1])});
    cell_ = clipped(cell_ ? patch_.op(ADD, {patch_.op(MUL, {forget, cell_}), update}) : update,
                    options_.cell_clip());
    output_ = patch_.op(MUL, {gate(parts[2], Role::cell_to_output), activated(cell_)});
    if (const Tensor projection = lstm_[Role::projection]) {
      output_ =
          clipped(patch_.op(FULLY_CONNECTED, {output_, projection, lstm_[Role::projection_bias]}),
                  options_.proj_clip());
    }
    return output_;
  }

 private:
  /// One operand of all gates, joined along the first axis.
  Tensor stacked(Role GateRoles::* role) {
    std::vector<float> all;
    for (const GateRoles& roles : gates_) {
      const std::vector<float> elements = *lstm_[roles.*role].floats();
      all.insert(all.end(), elements.begin(), elements.end());
    }
    Dims dims = *lstm_[gates_[0].*role].shape();
    dims[0] = dims[0] * std::ssize(gates_);
    return patch_.floats(dims, all);
  }

  Tensor gate(Tensor sum, Role peephole) {
    if (cell_ && lstm_[peephole])
      sum = patch_.op(ADD, {sum, patch_.op(MUL, {cell_, lstm_[peephole]})});
    return patch_.op(LOGISTIC, {sum});
  }

  Tensor activated(Tensor x) {
    const Activation activation = lstm_.activation();
    if (activation == Activation::NONE) return x;
    return patch_.op(activation == Activation::TANH ? TANH : fusion::operator_of(activation), {x});
  }

  Tensor clipped(Tensor x, float bound) {
    return bound > 0 ? patch_.op(MAXIMUM, {patch_.op(MINIMUM, {x, patch_.scalar(bound)}),
                                           patch_.scalar(-bound)})
                     : x;
  }

  Patch& patch_;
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

bool unroll_unidirseqlstm(const Pass& pass) {
  // A called subgraph may run several times in one run, and count on its state.
  if (pass.editor.inference().calls().is_called(pass.id)) return false;
  return pass.for_each([](Patch& patch, Operator lstm) {
    if (!lstm.is(UNIDIRECTIONAL_SEQUENCE_LSTM) || !can_unroll(lstm)) return;
    const Tensor input = lstm[Role::input];
    const int32_t axis = lstm.options<LstmOptions>().time_major() ? 0 : 1;
    const auto count =
        static_cast<int32_t>(input.dims()[static_cast<size_t>(axis)].number().value_or(0));
    if (count == 0 || !patch.budget().spend(count * bytes_per_lstm_step, 0)) return;
    Tensors steps = patch.op(UNPACK, {input}, patch.make(schema::CreateUnpackOptions, count, axis),
                             input, static_cast<size_t>(count));
    LstmUnroller unroller(patch, lstm);
    for (Tensor& step : steps) step = unroller.step(step);
    patch.become(lstm, PACK, steps, patch.make(schema::CreatePackOptions, count, axis));
  });
}

}  // namespace shaper::rewrite
