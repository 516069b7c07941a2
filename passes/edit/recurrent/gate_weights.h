#pragma once

// The weights of a recurrent operator as operands of a patch, which may be for another graph.

#include "passes/edit/patch.h"

namespace shaper::recurrent {

/// As FLOAT32. Null stays null.
Tensor real_weights(Patch& patch, Tensor weights);
/// Likewise for those of several gates, which are joined along the first axis.
Tensor joined_weights(Patch& patch, const Tensors& parts);

/// The product with the weights of all gates at once.
class GateProduct {
 public:
  enum class Weights : uint8_t {
    real,        ///< INT8 ones become FLOAT32.
    symmetric,   ///< They stay, and the runtime rounds the input around 0.
    asymmetric,  ///< They stay, and it rounds the input within its range.
  };

  GateProduct(Patch& patch, const Tensors& parts, Weights form);

  /// `x` is a FLOAT32 matrix, and `bias` may be null.
  [[nodiscard]] Tensor operator()(Tensor x, Tensor bias = {}) const;

 private:
  void join_integers(const Tensors& parts);

  Patch* patch_;
  Tensor weights_;
  Tensor row_scales_;  ///< Null unless the gates have INT8 weights of several scales.
  Record options_;
  size_t gates_;
};

}  // namespace shaper::recurrent
