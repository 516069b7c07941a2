#pragma once

#include "passes/edit/driver.h"
#include "passes/rewrite/duplicate_index.h"
#include "passes/rewrite/options.h"

namespace shaper::rewrite {

/// The editor, with what the rewrites of one run share.
class Rewriter : public Editor {
 public:
  Rewriter(Module& module, Inference& inference, const Target& target,
           const RewriteOptions& options, const Listener& listener)
      : Editor(module, inference, target), options_(options), listener_(listener) {}

  /// Only a Rewriter gives patches to rewrites.
  static Rewriter& of(const Patch& patch) {
    return static_cast<Rewriter&>(patch.editor());  // NOLINT(*-static-cast-downcast)
  }

  [[nodiscard]] const RewriteOptions& options() const { return options_; }
  [[nodiscard]] const Listener& listener() const { return listener_; }
  [[nodiscard]] DuplicateIndex& duplicates() { return duplicates_; }

 private:
  const RewriteOptions& options_;
  const Listener& listener_;
  DuplicateIndex duplicates_;
};

inline const RewriteOptions& options_of(const Patch& patch) {
  return Rewriter::of(patch).options();
}

/// One run of a whole-graph pass over a sorted graph.
struct Pass {
  Rewriter& editor;
  GraphId id;
  Purpose purpose;

  [[nodiscard]] Graph& graph() const { return editor.module()[id]; }
  [[nodiscard]] Tensor tensor(ValueId value) const { return {editor.module(), {id, value}}; }
  [[nodiscard]] Operator at(NodeId node) const { return {editor.module(), {id, node}}; }

  /// Tries a rewrite on each operator. False if it applied to none.
  [[nodiscard]] bool for_each(absl::FunctionRef<BuildPatch> build) const {
    bool changed = false;
    for (const NodeId node : std::vector(graph().schedule())) {
      if (graph()[node].erased) continue;
      Patch patch(editor, at(node), purpose);
      changed |= try_to_build(build, patch, at(node)) && editor.apply(patch);
    }
    return changed;
  }
};

}  // namespace shaper::rewrite
