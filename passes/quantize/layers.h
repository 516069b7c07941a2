#pragma once

// The weights of a model, and the layers that read them.

#include <vector>

#include "ir/handles.h"

namespace shaper::quantize {

struct Layer {
  enum class Kind : uint8_t {
    dense,        ///< FULLY_CONNECTED.
    convolution,  ///< CONV_2D and TRANSPOSE_CONV.
    depthwise,
    product,  ///< BATCH_MATMUL with a constant on the right.
    lookup,   ///< It picks rows of a table.
    other,    ///< No kernel takes its weights as integers with a scale for each channel.
  };

  Operator op;
  size_t slot = 0;  ///< Of its weights.
  Kind kind = Kind::other;

  [[nodiscard]] Tensor weights() const { return op.operand(slot); }
  [[nodiscard]] Tensor input() const { return op[Role::input]; }
  /// Whether each result is a sum over all of the input's last axis.
  [[nodiscard]] bool mixes_all_channels() const;
};

/// One array of weights, however many tensors in however many subgraphs hold it.
struct Weights {
  Tensor stored;  ///< One of those. It need not be FLOAT32.
  std::vector<Layer> layers;
  /// Whether something else reads them too, so that new weights would only be a copy.
  bool has_other_readers = false;

  [[nodiscard]] size_t count() const;
  [[nodiscard]] size_t channels() const;  ///< The size of their last axis.
  [[nodiscard]] bool are_read_by(Layer::Kind kind) const;
};

/// Nothing unless the operand is where weights go.
std::optional<Layer::Kind> kind_of(Operator op, size_t slot);

/// In the order of their first layers. Only layers that compute in FLOAT32 count.
std::vector<Weights> find_weights(const Module& module);

/// The plain constant whose real numbers a tensor holds, as it is or by a DEQUANTIZE; or null.
Tensor constant_behind(Tensor tensor);
/// Those numbers; nothing if there is no such constant.
std::optional<std::vector<double>> reals_in(Tensor tensor);

}  // namespace shaper::quantize
