#pragma once

// Tables of indices that follow a formula of the axis that they address: resamplings, the windows
// of an unfold, and paddings that repeat, mirror or wrap.

#include <map>

#include "passes/resize/constants/gathered_resampling.h"

namespace shaper::resize {

/// The size of an axis of an operand.
using SizeOf = std::function<SizeId(Operator op, size_t slot, size_t axis)>;

class IndexTables {
 public:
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

// For the kinds of table, each of which has a file of its own.

/// A table, and the sizes of all its axes.
struct SizedTable {
  SizedTable(const tables::TracedTable& table, const SizeOf& size_of);

  void plan(SizeSystem& system, Plan& plan, std::string_view how,
            tables::Expression elements) const;

  Operator reader;
  size_t slot;
  std::optional<size_t> column;
  SizeIds sizes;
};

/// A gather of windows is exported as their starts, plus a range that is padded to a column.
inline bool is_window_of_sum(const tables::TracedTable& term) {
  return term.reader.is(OpCode::PAD);
}

/// These two are false if the indices are not of their kind.
bool relate_extended_axis(SizeSystem& system, const Address& address,
                          const tables::TracedTable& table, const SizeOf& size_of);
bool relate_unfolded_axis(SizeSystem& system, const Address& address,
                          const std::vector<tables::TracedTable>& terms, const SizeOf& size_of);
/// `to` is the size along the tables.
void relate_resampled_axis(SizeSystem& system, const Address& address, SizeId to,
                           tables::GatheredResampling found, const SizeOf& size_of);

}  // namespace shaper::resize
