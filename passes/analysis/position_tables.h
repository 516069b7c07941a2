#pragma once

#include <vector>

#include "ir/handles.h"

namespace shaper::lm {

/// A constant that has a row for each position, such as learned embeddings.
struct PositionTable {
  Operator lookup;
  int64_t rows = 0;
  int64_t positions = 0;  ///< Fewer, where the first position is not in the first row.
};

/// Those that an input of positions is looked up in. The facts must be up to date.
std::vector<PositionTable> find_position_tables(const Module& module, ValueRef positions);

}  // namespace shaper::lm
