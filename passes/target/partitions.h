#pragma once

// Which operators of a subgraph run on a delegate, given those that it accepts.

#include <vector>

#include "ir/handles.h"

namespace shaper {

/// Some facts depend on what a file does not say, such as how a sort breaks a tie.
enum class Certainty : uint8_t { certain, possible };

/// The runs of operators that a delegate could take, as LiteRT divides a subgraph.
class Partitions {
 public:
  /// `is_left` has, by the index of each node, whether the delegate refuses it.
  Partitions(const Module& module, GraphId graph, const std::vector<bool>& is_left);

  [[nodiscard]] size_t count() const { return count_; }
  [[nodiscard]] bool is_in_largest(NodeId node, Certainty certainty) const;

 private:
  static constexpr uint32_t on_cpu = UINT32_MAX;

  std::vector<uint32_t> turns_;  ///< By node: its partition, or `on_cpu`.
  std::vector<uint32_t> sizes_;  ///< By partition.
  size_t count_ = 0;
  uint32_t largest_ = 0;  ///< The first of them.
  bool is_tied_ = false;
};

/// A DEQUANTIZE of FLOAT16 weights. A delegate reads through it, and needs no kernel for it.
bool widens_half_weights(Operator op);

}  // namespace shaper
