#pragma once

#include <map>
#include <vector>

#include "passes/analysis/effects.h"
#include "passes/edit/journal.h"
#include "passes/edit/stopwatch.h"

namespace shaper {

/// A node that may have lost its last reader.
struct Released {
  NodeRef node;
  NodeId reader;  ///< None if that reads another tensor now, and has not taken over its work.
};

/// Puts one patch into its graph, in steps that can be taken back.
class Wiring {
 public:
  /// Adds the nodes that may be left unread to `released`.
  Wiring(Journal& journal, Effects& effects, std::vector<Released>& released,
         Stopwatch* stopwatch = nullptr)
      : journal_(journal),
        graph_(journal.graph()),
        effects_(effects),
        released_(released),
        stopwatch_(stopwatch) {}

  /// False, halfway, if the patch turns out not to fit.
  [[nodiscard]] bool wire(const Patch& patch);
  /// Erases those of `released` that are unread, and what only they read. Returns the nodes that
  /// have too many results to check each time that one loses a reader.
  std::vector<NodeRef> sweep();
  void erase(NodeId node, NodeId last_reader = {});

 private:
  [[nodiscard]] NodeRef ref(NodeId node) const { return {journal_.graph_id(), node}; }
  [[nodiscard]] ValueId resolved(ValueId value) const;
  bool revise(const Patch& patch, NodeId node, const Node& revision);
  bool replace(ValueId old, ValueId with, bool is_new);
  void redirect(ValueId from, ValueId to);
  void detach(ValueId result);
  void set_inputs(const Patch& patch);
  void set_outputs(const Patch& patch);
  void release(ValueId value, NodeId reader = {});

  Journal& journal_;
  Graph& graph_;
  Effects& effects_;
  std::vector<Released>& released_;
  Stopwatch* stopwatch_;  ///< May be null.
  /// For a tensor that has given way, the one that its readers read now.
  std::map<ValueId, ValueId> successors_;
};

/// Raises an operator's version to what it needs, and gives its results their inferred types.
void complete_operator(Module& module, NodeRef node);

}  // namespace shaper
