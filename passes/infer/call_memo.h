#pragma once

#include <map>
#include <vector>

#include "passes/infer/operation.h"

namespace shaper {

/// What a subgraph makes of its arguments.
struct CallOutcome {
  Facts results;
  std::vector<Condition> needs;  ///< Those that mention no symbol of its own.
};

/// What inferring the subgraphs under one node has found so far. With it, going over a loop's body
/// again stops at the first inner call whose arguments are as before, so that the time is linear in
/// the depth of nesting. It holds while nothing new is learned of the symbols, and through
/// rewriting, which passes a graph its arguments before it edits it, and calls it no more after.
class CallMemo {
 public:
  /// The outcome of the call whose facts the graph still has, if that had these arguments.
  [[nodiscard]] const CallOutcome* find(GraphId graph, const Facts& arguments) const;
  const CallOutcome& remember(GraphId graph, const Facts& arguments, CallOutcome outcome);
  /// For when the graph's facts are about to change.
  void forget(GraphId graph) { calls_.erase(graph); }

  /// The invariant last found for a loop. Starting from it is sound, and saves iterations.
  Facts& last_invariant(NodeRef loop) { return invariants_[loop]; }

  /// For before work whose result must not depend on what came earlier.
  void clear() {
    if (!calls_.empty() || !invariants_.empty()) *this = {};
  }

 private:
  struct Entry {
    Facts arguments;
    std::vector<Range> bounds;
    CallOutcome outcome;
  };

  std::map<GraphId, Entry> calls_;
  std::map<NodeRef, Facts> invariants_;
};

}  // namespace shaper
