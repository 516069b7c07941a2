#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "ir/call_graph.h"
#include "ir/findings/findings.h"
#include "passes/infer/call_groups.h"
#include "passes/infer/constraints.h"
#include "passes/infer/rule.h"
#include "passes/infer/worklist.h"

namespace shaper {

/// Drives Rule to a fixpoint over a module, and keeps it there as the inputs change.
///
/// Entry graphs run from a worklist. A called graph is inferred anew for each call, by the calling
/// node's rule, and last for the join of all its calls, which is what its values are left with.
class Inference {
 public:
  /// The module's nodes may only change through an Editor.
  Inference(Module& module, GivenSizes& given, const InferenceOptions& options,
            const Listener& listener);

  /// The first run visits every node. Later ones visit those that changes to the given sizes
  /// reach, and give the answer that a first run would. After a throw, start a new Inference.
  void run();
  /// Whether `run` may be called again. Variables remember earlier runs.
  [[nodiscard]] bool can_run_again() { return rule_.variables().empty(); }

  /// Calls `visit` for each graph that may run, callers first, with its facts up to date. It may
  /// edit that graph, as long as tensors keep their values; later graphs follow the edited calls.
  void for_each_running_graph(const std::function<void(GraphId)>& visit);
  /// Infers a new or edited node, and queues what that affects.
  void update(NodeRef node);
  /// Infers it and queues nothing, for an edit that may be dropped. False if no fact changes.
  bool infer_aside(NodeRef node);
  /// Puts `notes` in the place of a node's own, and returns those.
  Notes exchange_notes(NodeRef node, Notes notes);
  Worklist& worklist() { return worklist_; }
  Rule& rule() { return rule_; }
  /// As the calls were before any edit.
  [[nodiscard]] const CallGraph& calls() const { return calls_; }
  [[nodiscard]] const GivenSizes& given() const { return given_; }

  /// What input sizes the entry graphs accept, without repeats.
  [[nodiscard]] Requirements requirements() const;
  [[nodiscard]] Findings findings() const;
  /// The requirements that were used to simplify sizes. Also valid after a throw.
  [[nodiscard]] Requirements learned() const { return constraints_.requirements(); }
  [[nodiscard]] const std::map<NodeRef, Notes>& notes() const { return notes_; }
  /// The nodes whose notes hold a warning.
  [[nodiscard]] const std::set<NodeRef>& warned() const { return warned_; }
  [[nodiscard]] bool is_entry(GraphId graph) const { return !calls_.is_called(graph); }

 private:
  Fact given_fact(ValueRef value);
  void start();
  void revisit_stored_results();
  bool seed_inputs();
  bool seed_changed_inputs();
  bool seed(ValueRef input);
  void assume();
  void settle();
  void drain();
  void next_round();
  void unlearn();
  void visit(NodeRef node);
  [[nodiscard]] bool touches_formula(NodeRef node) const;
  void keep(NodeRef node, Notes&& notes);
  void infer_callees(const CallGroups::Group& group);
  void infer_callee(GraphId graph);
  void collect_calls(GraphId caller);
  void collect_calls(const Notes& notes, bool caller_runs);

  Module& module_;
  GivenSizes& given_;
  const InferenceOptions& options_;
  const Listener& listener_;
  CallGraph calls_;
  CallGroups groups_;
  Rule rule_;
  Constraints constraints_;
  Worklist worklist_;
  std::map<NodeRef, Notes> notes_;
  std::set<NodeRef> warned_;
  std::vector<Condition> assumed_;

  /// The nodes that have seen a formula, which is all that learning can affect.
  std::vector<NodeRef> symbolic_;
  NodeSet is_symbolic_;
  std::map<ValueRef, std::vector<GivenSize>> seeded_from_;
  bool ran_as_resized_ = false;
  bool started_ = false;
  /// Set while what was learned may hang on inputs that have since changed.
  bool learned_is_suspect_ = false;
  /// Set once a visit of this run has changed the bounds of a symbol.
  bool bounds_moved_ = false;
  int round_ = 0;

  /// For each called graph, the join of its calls so far.
  std::map<GraphId, Call> joined_calls_;
};

}  // namespace shaper
