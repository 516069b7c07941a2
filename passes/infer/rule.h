#pragma once

#include <string>

#include "ir/call_graph.h"
#include "passes/infer/call_memo.h"
#include "passes/infer/given_sizes.h"
#include "passes/infer/operation.h"
#include "passes/infer/options.h"
#include "passes/infer/symbols.h"
#include "passes/infer/variables.h"

namespace shaper {

/// A node that cannot run on its operands.
class NodeFault : public Fault {
 public:
  NodeFault(const std::string& message, const Module& module, NodeRef at)
      : Fault(message, locus_of(module, at)), node(at) {}
  NodeRef node;
};

/// Infers one node: checks that its operands are ready, runs the Algorithm, and stores its results.
/// It also holds what the rules share across nodes.
class Rule {
 public:
  Rule(Module& module, const GivenSizes& given, const CallGraph& calls,
       const InferenceOptions& options, const Listener& listener);

  [[nodiscard]] bool is_ready(NodeRef node) const;
  /// Adds each result whose fact changed to `changed`. Throws NodeFault.
  Notes infer(NodeRef node, ValueIds& changed);
  /// Runs a node's rule on the elements that `evaluation` has, and stores nothing.
  void evaluate(NodeRef node, Evaluation& evaluation);

  /// Infers a subgraph for arguments, one for each input. What depends on symbols of its own comes
  /// back unknown, as they mean something else in each call. So do its needs, if `caller` takes
  /// them.
  Facts call(GraphId graph, const Facts& arguments, Needs* caller = nullptr);
  void pass(GraphId graph, const Facts& arguments);
  /// A value's fact, with the contents of a small constant.
  [[nodiscard]] Fact with_contents(const Value& value) const;

  [[nodiscard]] Module& module() const { return module_; }
  [[nodiscard]] const GivenSizes& given() const { return given_; }
  [[nodiscard]] const InferenceOptions& options() const { return options_; }
  Symbols& symbols() { return symbols_; }
  [[nodiscard]] const Symbols& symbols() const { return symbols_; }
  Variables& variables() { return variables_; }
  /// How many trips of one loop may be followed one by one.
  [[nodiscard]] int64_t trip_limit() const { return trip_limit_; }
  CallMemo& memo() { return memo_; }
  /// How many nodes were inferred since the last call.
  size_t take_visits() { return std::exchange(visits_, 0); }

 private:
  void run(NodeRef node, Evaluation* evaluation, OperationState& state);
  CallOutcome infer_call(GraphId graph, const Facts& arguments);
  [[nodiscard]] std::string operands_of(NodeRef node) const;
  void trace(NodeRef node, bool after) const;

  Module& module_;
  const GivenSizes& given_;
  const InferenceOptions& options_;
  const Listener& listener_;
  Symbols symbols_;
  Variables variables_;
  int64_t trip_limit_;
  CallMemo memo_;
  size_t visits_ = 0;
};

}  // namespace shaper
