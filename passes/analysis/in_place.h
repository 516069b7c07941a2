#pragma once

// LiteRT's arena planner lets some kernels write their result over an operand, and lets views share
// their input's memory. Before it overwrites, it counts the readers of that operand and of the
// tensor that owns the memory, but not of those in between:
//
//     b = ADD(a, k)     in the memory of a
//     r = RESHAPE(b)    likewise
//     d = MUL(r, k)     overwrites it, as r and a have one reader each
//     e = SUB(d, b)     reads d in place of b

#include <vector>

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// An operator that LiteRT may let overwrite an operand whose memory is read again.
struct InPlaceHazard {
  NodeRef writer;
  size_t slot = 0;
  /// The last operator that reads the old contents.
  NodeRef reader;
};

/// Needs facts and sorted graphs. Sizes that are not known count as those that cause a hazard.
std::vector<InPlaceHazard> find_in_place_hazards(const Module& module);

/// One warning for all of them, if there are any.
void warn_of(const std::vector<InPlaceHazard>& hazards, const Module& module,
             const Listener& listener);

}  // namespace shaper
