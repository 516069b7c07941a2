#pragma once

#include <span>
#include <vector>

#include "ir/module.h"

namespace shaper {

/// The places in an order of operators at which a tensor is first and last needed. An input is
/// there from the first operator on, and an output stays until the last.
struct Lifetime {
  ValueId value;
  uint32_t first = 0;
  uint32_t last = 0;
};

/// Of the inputs and results, which are the tensors that need memory only for a while.
std::vector<Lifetime> lifetimes(const Graph& graph, std::span<const NodeId> order);

}  // namespace shaper
