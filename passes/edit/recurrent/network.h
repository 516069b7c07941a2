#pragma once

// The recurrent operators in one form, whichever slots and options each has for it.

#include <optional>
#include <vector>

#include "ir/handles.h"

namespace shaper::recurrent {

/// The order of an LSTM's gates in the lists below. The input gate may be missing, and so is last.
enum Gate : uint8_t { forget_gate, cell_gate, output_gate, input_gate };

/// An input, with its weights for each gate. An RNN or SVDF has one gate.
struct Feed {
  Tensor input;
  Tensors weights;
};

/// One pass over the sequence. What the operator omits is null.
struct Direction {
  std::vector<Feed> feeds;
  Tensors recurrent_weights;  ///< Of an SVDF, the time weights.
  Tensors biases;
  Tensors states;  ///< Of an LSTM, the output and then the cell.
  Tensors peepholes{};
  Tensors norms{};
  Tensor projection{};
  Tensor projection_bias{};
  bool runs_backward = false;
};

struct Network {
  enum class Kind : uint8_t { rnn, lstm, svdf };

  Operator op;
  Kind kind;
  std::vector<Direction> directions;
  /// The inputs have rank 3, with the steps along this axis; or else rank 2, and are one step.
  std::optional<size_t> time_axis;

  [[nodiscard]] Dim steps() const { return time_axis ? op[Role::input].dims()[*time_axis] : 1; }
  [[nodiscard]] Dim batch() const { return op[Role::input].dims()[time_axis == 0U ? 1 : 0]; }
  /// Those of all directions, in their order.
  [[nodiscard]] Tensors states() const;
};

/// Nothing for another operator, and for the BASIC kernel of LSTM.
std::optional<Network> network_of(Operator op);

/// One of the network's states as a matrix, with a row for each entry of the batch.
Dims state_dims(const Network& network, Tensor state);
/// Whether it is a variable that starts at zero, and that only one operand can see.
bool is_private_state(Tensor state);

}  // namespace shaper::recurrent
