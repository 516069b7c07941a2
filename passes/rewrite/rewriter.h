#pragma once

#include "passes/edit/editor.h"
#include "passes/rewrite/duplicate_index.h"
#include "passes/rewrite/options.h"

namespace shaper::rewrite {

/// The editor, with what the rewrites of one run share.
class Rewriter : public Editor {
 public:
  Rewriter(Module& module, Inference& inference, const RewriteOptions& options,
           const Listener& listener)
      : Editor(module, inference, options.target), options_(options), listener_(listener) {}

  [[nodiscard]] const RewriteOptions& options() const { return options_; }
  [[nodiscard]] const Listener& listener() const { return listener_; }
  /// For a whole-graph pass: tries `rewrite` on each operator of one kind. False if it took none.
  bool for_each(OpCode code, const std::function<bool(Operator)>& rewrite) {
    const GraphId id = graph_id();
    bool changed = false;
    for (const NodeId node : std::vector(module()[id].schedule())) {
      if (module()[id][node].erased || module()[id][node].code != code) continue;
      begin({id, node});
      changed |= rewrite({module(), {id, node}});
      end();
    }
    return changed;
  }
  [[nodiscard]] DuplicateIndex& duplicates() { return duplicates_; }

 private:
  const RewriteOptions& options_;
  const Listener& listener_;
  DuplicateIndex duplicates_;
};

}  // namespace shaper::rewrite
