#pragma once

#include <vector>

#include "passes/edit/recurrent/gate_weights.h"
#include "passes/edit/recurrent/network.h"

namespace shaper::recurrent {

/// Builds the steps of one direction from plain operators. They compute in FLOAT32, but INT8
/// weights stay as they are, and a quantised state keeps to its range.
class Cell {
 public:
  /// The patch may be for another graph than the network's, if all weights are plain constants.
  Cell(Patch& patch, const Network& network, const Direction& direction);

  /// Takes a matrix for each feed, advances `states`, and returns the output. A null state is zero.
  Tensor step(const Tensors& inputs, Tensors& states);

 private:
  Tensor rnn_step(const Tensors& inputs, Tensor& output);
  Tensor lstm_step(const Tensors& inputs, Tensor& output, Tensor& cell);
  Tensor svdf_step(Tensor input, Tensor& memory);

  Tensor gate_sums(const Tensors& inputs, Tensor output);
  Tensor gate_input(Gate gate, Tensor sum, Tensor cell);
  Tensor normalized(Tensor x);
  Tensor activated(Tensor x);
  /// To the range of a quantised state, and to `bound` if that is positive.
  Tensor clipped(Tensor x, Tensor state, float bound = 0);

  Patch& patch_;
  const Network& network_;
  const Direction& direction_;
  std::vector<GateProduct> feeds_;
  std::optional<GateProduct> recurrent_;
  std::optional<GateProduct> projection_;
  Tensor time_weights_;
  Tensor bias_;  ///< Of all gates. With layer normalisation they have `norm_biases_` instead.
  Tensor projection_bias_;
  Tensors peepholes_;
  Tensors norms_;
  Tensors norm_biases_;
};

}  // namespace shaper::recurrent
