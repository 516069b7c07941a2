#pragma once

#include "ir/module.h"

namespace shaper {

/// What computing new constants may cost in one run. It grows with the model's own constants, so a
/// large model folds in full, and a small file cannot demand much time or memory. What does not fit
/// stays as it is, to be computed at run time.
///
/// Amounts are reals, so that products of sizes cannot overflow.
class Budget {
 public:
  /// Bytes of new constants: this many, and so many more for each byte of the model's buffers.
  static constexpr double base_bytes = 0x1p26;
  static constexpr double bytes_per_stored_byte = 32;
  /// Likewise for steps, each about one multiplication and addition.
  static constexpr double base_steps = 0x1p29;
  static constexpr double steps_per_stored_byte = 128;

  explicit Budget(const Module& module) {
    for (const Buffer& buffer : module.buffers) {
      bytes_ += bytes_per_stored_byte * static_cast<double>(buffer.data.size());
      steps_ += steps_per_stored_byte * static_cast<double>(buffer.data.size());
    }
  }

  /// Takes both amounts, or neither if one of them is more than is left.
  [[nodiscard]] bool spend(double bytes, double steps) {
    if (bytes > bytes_ || steps > steps_) return false;
    bytes_ -= bytes;
    steps_ -= steps;
    return true;
  }

 private:
  double bytes_ = base_bytes;
  double steps_ = base_steps;
};

}  // namespace shaper
