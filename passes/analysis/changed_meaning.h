#pragma once

// Other input sizes can leave a model valid, and yet make it compute something else, because its
// constants hold the old ones: a pool over a whole 4 x 4 map covers only a corner of a 6 x 6 one.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "passes/analysis/old_shapes.h"

namespace shaper {

struct ChangedMeaning {
  std::shared_ptr<const Locus> locus;
  std::string message;  ///< It names the operator.
};

/// The positions from `low` up to `high` that an operator reads along one axis of its input.
struct AxisReach {
  Dim low;
  Dim high;
  int64_t step = 1;
  bool is_index = false;  ///< A slice without a reach takes the whole axis; an index is unknown.
};

/// What a module's operators do at the sizes that it was made for.
class Meanings {
 public:
  /// Knows of nothing, and so finds no change.
  Meanings() = default;
  /// The facts are those of the old sizes. `warned` are the nodes that inference warned of there.
  Meanings(const Module& module, std::set<NodeRef> warned);

  /// The operators that do something else at the sizes that the facts are for now. A new one of
  /// inference's `warnings`, such as of a branch that can no longer run, counts as well.
  [[nodiscard]] std::vector<ChangedMeaning> changes_in(
      const Module& module, const std::map<NodeRef, std::string>& warnings) const;

 private:
  OldShapes shapes_;
  std::map<NodeRef, std::map<size_t, AxisReach>> reaches_;
  std::set<NodeRef> warned_;
  bool has_fixed_paddings_ = false;
};

}  // namespace shaper
