#pragma once

#include <cstdint>
#include <set>
#include <unordered_map>

#include "ir/id.h"

namespace shaper::rewrite {

/// What the search for duplicates has met so far, by a hash that covers the graph's id. Edits do
/// not update it, so an entry is only a candidate, to be compared before use.
struct DuplicateIndex {
  std::unordered_map<uint64_t, NodeRef> nodes;
  std::unordered_map<uint64_t, ValueRef> constants;
  /// A constant is read once, however many readers it has.
  std::set<ValueRef> hashed_constants;
};

}  // namespace shaper::rewrite
