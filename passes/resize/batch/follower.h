#pragma once

#include <map>
#include <set>

#include "passes/resize/batch/places.h"

namespace shaper::resize {

/// Follows a batch of 1 through a graph and those that it calls, and arranges each operator so that
/// the batch lies in a free factor of its axis map. Several samples then stay apart, also where the
/// model reduces, joins or slices along the axis that held its one sample. In order of preference:
///
/// 1. The batch stays where it is, or a RESHAPE moves it to a free factor.
/// 2. The operator gets another axis in front, for the batch.
/// 3. A TRANSPOSE moves the batch to a free factor.
/// 4. The operator runs once for each sample.
class BatchFollower {
 public:
  BatchFollower(Editor& editor, Dim batch)
      : editor_(editor), module_(editor.module()), batch_(batch) {}

  /// The inputs hold the batch in their first axis, and so will all outputs.
  void follow_entry(GraphId graph, const std::vector<ValueId>& inputs);
  /// Each comes after those that it calls.
  [[nodiscard]] const std::vector<GraphId>& graphs() const { return graphs_; }
  void make_plan(Plan& plan);

 private:
  using Ports = std::vector<std::optional<Place>>;

  Places& places(GraphId graph) { return places_.try_emplace(graph, editor_, graph).first->second; }
  Places& places(Operator op) { return places(op.ref().graph); }

  Patch& patch(Operator op) { return places(op).patch(); }
  void follow_graph(GraphId graph, const Ports& inputs);
  void follow(Operator op);
  void follow_view(Operator op, Tensor input);
  bool follow_by_map(Operator op);
  void align_ranks(Operator op);
  void add_leading_axis(Operator op, const axes::AxisMap& map);

  void hide_batch_from_shape(Operator op);
  void repeat_for_each_sample(Operator op);

  // These are in calls.cpp.
  void follow_call(Operator op);
  void follow_branches(Operator op, size_t first_argument);
  void follow_loop(Operator op);
  void follow_callee(Operator op, GraphId callee, const Ports& inputs);
  Ports output_places(GraphId graph);
  void arrange_outputs(GraphId graph, const Ports& wanted);

  Editor& editor_;
  Module& module_;
  Dim batch_;
  std::map<GraphId, Places> places_;
  std::vector<GraphId> graphs_;
  std::set<NodeRef> run_for_each_sample_;
};

[[noreturn]] inline void refuse_batch(Operator op, std::string_view why) {
  refuse(op, "cannot change the batch: {}", why);
}

}  // namespace shaper::resize
