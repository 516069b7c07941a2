#pragma once

#include <optional>

#include "ir/handles.h"

namespace shaper {

/// A tensor whose elements can be read from a stored constant, though it need not be one. It may be
/// a DEQUANTIZE, BROADCAST_TO or FILL of one, which would be too large to store.
class KnownTensor {
 public:
  static std::optional<KnownTensor> of(Tensor tensor);

  /// A plain constant, or a tensor without elements.
  [[nodiscard]] Tensor stored() const { return stored_; }
  /// The DEQUANTIZE in between, if any.
  [[nodiscard]] Operator decoder() const { return decoder_; }
  /// Where an element lies in `stored`. Both count in row-major order.
  [[nodiscard]] size_t stored_place(size_t place) const;

 private:
  struct Axis {
    size_t size;
    size_t stride;  ///< In `stored`.
  };

  Tensor stored_;
  Operator decoder_;
  std::vector<Axis> stretched_axes_;  ///< The last one first. Empty without a broadcast.
};

/// Whether it has operands, and each that is given is a KnownTensor.
bool reads_only_constants(Operator op);

}  // namespace shaper
