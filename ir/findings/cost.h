#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/formula/dim.h"
#include "ir/id.h"

namespace shaper {

/// What an operator or a subgraph costs, with all that it calls. docs/report.md defines each.
struct Cost {
  Dim macs;
  Dim weight_bytes;
  Dim peak_bytes;
};

struct OperatorCost : Cost {
  /// At the example sizes; -1 where unknown.
  int64_t example_macs = 0;
  int64_t example_peak_bytes = 0;
};

/// A tensor that takes memory from one operator up to another.
struct LiveTensor {
  ValueId value;
  uint32_t first = 0;
  uint32_t last = 0;
  Dim bytes;
  int64_t example_bytes = 0;  ///< -1 where unknown.
};

struct GraphCost {
  OperatorCost total;
  /// The peak is the largest of these. Together they may be more than one formula can hold, and
  /// then only the total's is unknown.
  std::vector<Dim> peaks;
  std::vector<OperatorCost> operators;
  std::vector<LiveTensor> tensors;
  /// Where most bytes are alive at the example sizes. None without operators, or if not known.
  NodeId peak;
  /// Formulas have no order, so they are compared at these sizes: `batch=1, seq=256`. It is empty
  /// if all costs are numbers.
  std::string example_sizes;
};

struct ModelCost {
  std::vector<GraphCost> graphs;  ///< Empty if the cost was not asked for.
  int64_t weight_bytes = 0;       ///< Of all subgraphs.
};

}  // namespace shaper
