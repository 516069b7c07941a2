#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_set>

#include "ir/handles.h"

namespace shaper {

/// Bounds the changed copies that rewrites make of constants.
///
/// The copy of a constant with one reader replaces it, and costs only memory. The copy of a shared
/// one, such as a tied embedding or the weights of an unrolled loop, also makes the model larger.
class CopyBudget {
 public:
  explicit CopyBudget(const Module& module);

  /// Books a copy of a plain constant for one of its readers. False if that costs too much.
  [[nodiscard]] bool spend(Tensor constant);

 private:
  /// Data that several tensors hold, in any subgraph, or that has been copied before.
  std::unordered_set<const uint8_t*> shared_;
  size_t growth_left_ = 0;
  size_t memory_left_ = 0;
};

}  // namespace shaper
