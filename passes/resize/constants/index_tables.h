#pragma once

// Tables of indices that follow a formula of the axis that they address: resamplings, the windows
// of an unfold, and paddings that repeat, mirror or wrap.

#include <memory>

#include "passes/resize/constants/gathered_resampling.h"

namespace shaper::resize {

class IndexTables {
 public:
  /// The size of an axis of an operand.
  using SizeOf = std::function<SizeId(Operator op, size_t slot, size_t axis)>;

  /// Relates the addressed axis to the table. False if the indices are no such table.
  bool relate(SizeSystem& system, const Address& address, const SizeOf& size_of);

 private:
  bool relate_resampling(SizeSystem& system, const Address& address,
                         const tables::TracedTable& table, const SizeOf& size_of);

  /// The gathered tensor, which of its axes, and the length of the tables.
  using Key = std::tuple<ValueRef, int64_t, size_t>;
  /// The size along the first table of each resampling, and none for what is no resampling.
  std::map<Key, SizeId> resamplings_;
};

}  // namespace shaper::resize
