#pragma once

#include <map>

#include "ir/formula/symbol.h"
#include "passes/infer/operation.h"

namespace shaper {

/// The symbol for a size or an element of a loop's state that changes from trip to trip.
Dim loop_symbol(const Operation& loop, Origin origin, size_t slot, size_t index, Range bounds);

/// What holds of a loop's state before every trip. A size or element that varies is a symbol keyed
/// by loop, slot and axis, since fresh symbols would never converge; those that vary alike share
/// one.
class LoopInvariant {
 public:
  /// Iterates the body from `entry` until nothing changes.
  LoopInvariant(Operation& loop, GraphId body, Facts entry);

  [[nodiscard]] const Facts& state() const { return state_; }
  /// The state after the loop. Where the condition counts, and a size grows by the same amount on
  /// each trip, that size has a formula; others that vary are unknown.
  Facts exit_state(GraphId condition);

 private:
  [[nodiscard]] bool varies(Symbol& symbol) const;
  [[nodiscard]] bool is_own_symbol(Dim dim) const;
  Range element_bounds(Dim was, Dim is, TensorType type, bool is_next_trip);
  Facts widened(const Facts& old, const Facts& next, bool keep_next);
  [[nodiscard]] Dim after(Dim dim, Dim trips) const;
  [[nodiscard]] Dim trip_count(const Graph& condition, ValueId value, int depth) const;

  Operation& loop_;
  Facts entry_;
  Facts state_;
  Facts next_;  ///< What the body makes of the state.
  bool bounds_widened_ = false;
};

}  // namespace shaper
