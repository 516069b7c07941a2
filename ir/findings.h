#pragma once

#include <map>
#include <set>
#include <vector>

#include "ir/formula/condition.h"
#include "ir/graph.h"

namespace shaper {

/// Something that must hold for the model to run, and that the stored shapes do not prove.
struct Requirement {
  Condition condition;
  NodeRef node;  ///< The node that needs it; none where the user assumed it.
};

using Requirements = std::vector<Requirement>;

/// What inference knows beyond the facts of the values.
struct Findings {
  Requirements requirements;
  /// The nodes that have no rule, so that only the file knows their results.
  std::set<NodeRef> from_file;
  /// The names that a user or the file gave to input sizes.
  std::map<ValueRef, SizeNames> size_names;
  /// Whether the stored shapes were made for other input sizes.
  bool resized = false;
};

}  // namespace shaper
