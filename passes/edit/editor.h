#pragma once

#include <absl/functional/function_ref.h>

#include <bitset>
#include <map>
#include <tuple>
#include <vector>

#include "passes/edit/compact.h"
#include "passes/edit/judge.h"
#include "passes/edit/wiring.h"

namespace shaper {

/// What became of a patch.
struct Verdict {
  bool is_applied = false;
  /// The objections that its purpose does not allow. Their operators may be gone.
  Objections refused{};
  /// If that is why it was dropped.
  std::optional<Stopwatch::Reading> slowdown{};

  explicit operator bool() const { return is_applied; }
};

/// Applies patches to a module, and does the bookkeeping: it names new tensors, removes what is
/// left unread, queues what an edit may have enabled, and keeps signatures and origins true.
class Editor {
 public:
  /// Data, the width of its elements, its sizes and a permutation.
  using Transposition = std::tuple<const uint8_t*, size_t, Numbers, Order>;
  /// Data, what is made from it, and a digest of all else that this depends on.
  using Recipe = std::tuple<const uint8_t*, std::string_view, size_t>;

  Editor(Module& module, Inference& inference, Target target);

  [[nodiscard]] Module& module() const { return module_; }
  [[nodiscard]] Inference& inference() const { return inference_; }
  [[nodiscard]] const Effects& effects() const { return effects_; }
  [[nodiscard]] const Target& target() const { return target_; }
  /// The node that this one was made in the place of, among those that there were at first.
  [[nodiscard]] NodeRef origin(NodeRef node) const {
    return {node.graph, origins_[node.graph.index()][node.node.index()].made_for};
  }
  /// The kinds of operator that the module has, or has had, by `row_of` their codes.
  [[nodiscard]] const std::bitset<all_codes.size()>& kinds() const { return kinds_; }
  Budget& budget() { return budget_; }
  std::map<Transposition, BufferId>& transpositions() { return transpositions_; }
  /// So that shared weights are converted once, and stay shared.
  std::map<Recipe, BufferId>& derived_buffers() { return derived_buffers_; }

  /// Applies the patch if its purpose allows all that the target objects to, and else drops it.
  /// `mend` may remove the other objections, by further patches.
  Verdict apply(Patch& patch, bool (*mend)(Editor&, const Objections&) = nullptr);
  /// Lets `accepts` decide, with the patch in the graph. That may apply further patches to mend
  /// what the target objects to, which are dropped together with this one.
  bool apply_if(Patch& patch, absl::FunctionRef<bool(const Objections&)> accepts);

  /// Removes a node if it is unread, and then those that only it read. False if it stays.
  bool sweep(NodeRef node);
  /// Removes what required patches have left unread. Until then, later ones can still read it.
  void sweep_released();
  /// Ends the editing: adds the copies that keep LiteRT from overwriting live tensors, stores the
  /// facts, and compacts the module. Afterwards, use neither the editor nor its inference.
  /// With `keeps_tensors`, all old tensors keep their indices, used or not.
  void finish(const Listener& listener, bool keeps_tensors = false);

 private:
  friend class Patch;
  friend class Stopwatch;

  Operator add_aside(NodeRef place, Node node);
  void truncate(GraphId graph, size_t values, size_t nodes);
  bool wire(const Patch& patch);
  bool wire_and_judge(const Patch& patch, absl::FunctionRef<bool(const Objections&)> accepts);

  // These make the journal's steps final, in commit.cpp.
  void commit(size_t first_value, bool changes_shapes);
  void note_absorbed(NodeRef node, NodeId reader);
  void name_values(size_t first);
  void commit_node(NodeId node);
  void commit_constant(ValueId value);
  void commit_ports(const Journal::PortsSet& step);
  void revisit_readers(ValueId value, int depth);
  void revisit_last_reader(ValueId value);
  NodeOrigin& origin_of(NodeRef node) { return origins_[node.graph.index()][node.node.index()]; }

  Module& module_;
  Inference& inference_;
  Target target_;
  Effects effects_;
  Budget budget_;
  Origins origins_;
  Journal journal_;
  std::bitset<all_codes.size()> kinds_;
  std::vector<size_t> old_tensors_;  ///< How many each graph had.

  std::vector<Released> released_;
  std::vector<Released> released_by_required_;
  std::vector<NodeRef> too_wide_to_sweep_;
  std::map<Transposition, BufferId> transpositions_;
  std::map<Recipe, BufferId> derived_buffers_;
  Stopwatch* stopwatch_ = nullptr;  ///< The one that was started last.
  size_t depth_ = 0;                ///< Of patches that are applied within another.
  bool has_edited_ = false;
};

}  // namespace shaper
