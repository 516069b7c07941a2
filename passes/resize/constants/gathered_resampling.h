#pragma once

// A resampling that the converter has written out: a gather for each tap, and tables of weights.

#include "passes/resize/constants/indices.h"
#include "passes/resize/constants/sampling.h"
#include "passes/resize/constants/traced_table.h"

namespace shaper::resize::tables {

/// Along one axis.
struct GatheredResampling {
  struct Table {
    TracedTable traced;
    bool holds_weights = false;
  };
  /// A method that gives all the tables, and the tap that each is for.
  struct Method {
    const Sampling* sampling = nullptr;
    std::vector<std::optional<size_t>> taps;  ///< Nothing for a table that is about something else.
    /// Its step is whole, so that each tap has one weight, which holds only for that step.
    bool keeps_step = false;
  };

  std::vector<Table> tables;
  std::vector<Method> methods;
};

/// Of all gathers that read the same axis of the same tensor as this one, and give `count` elements
/// along it. Nothing unless they are a resampling.
std::optional<GatheredResampling> find_gathered_resampling(const Address& address, int64_t size,
                                                           size_t count);

}  // namespace shaper::resize::tables
