#pragma once

// Shapes for the operators of one graph, chosen apart from the graph and then written into it.
//
// A tensor and its views are one *alias set*. Each operator wants an alias set in some shape, and
// each shape but the producer's costs a RESHAPE. A *move* asks all that want an alias set in one
// shape to take another. Those that can may then want other alias sets in other shapes, and so on.

#include <deque>
#include <unordered_map>

#include "passes/rewrite/rewriter.h"
#include "passes/rewrite/shapes/flexible_operator.h"

namespace shaper::rewrite {

class ShapePlan {
 public:
  /// What a move must do to be kept.
  enum class Goal : uint8_t {
    fewer_reshapes,
    lower_ranks,  ///< Leave fewer shapes above the common rank, and no more RESHAPEs.
  };

  /// Lets `search` make moves, and writes them into the graph as one patch. Where the target
  /// objects to that, it searches again without what led there. False if nothing changes.
  static bool carry_out(const Pass& pass, absl::FunctionRef<void(ShapePlan&)> search);

  /// The first tensors of the alias sets that have views, in the order in which they run.
  [[nodiscard]] const Tensors& viewed_tensors() const { return viewed_; }
  /// The shapes in which the alias set of this tensor is made or wanted now.
  std::vector<Dims> shapes_of(Tensor first);
  /// False, and nothing changes, unless the move meets the goal.
  bool move(Tensor first, const Dims& from, const Dims& to, Goal goal);

 private:
  struct Port {
    NodeId node;
    size_t index = 0;
  };
  struct Demand {
    Dims shape;
    int ports = 0;
  };
  struct AliasSet {
    Tensor first;
    std::vector<Port> ports;
    std::vector<Demand> demands;
    Dims made;  ///< The producer's shape.
    bool is_remade = false;
    bool is_changed = false;
  };
  struct Candidate {
    std::unique_ptr<FlexibleOperator> flexible;
    Arrangement now;
    uint32_t settled_ports = 0;  ///< A bit for each that the current move has changed.
    size_t late_visits = 0;      ///< By moves that had used up their free steps.
    bool is_changed = false;
  };
  struct Request {
    AliasSet* aliases;
    Dims from;
    Dims to;
  };
  struct SavedAliasSet {
    std::vector<Demand> demands;
    Dims made;
    /// The shapes that the move has made a port want.
    std::vector<Dims> asked;
  };
  /// What the target has objected to, by node: the shapes of its ports. Null stands for all.
  using Bans = std::multimap<NodeId, std::optional<std::vector<Dims>>>;
  class Writer;

  ShapePlan(const Pass& pass, Patch& patch, const Bans& bans);
  void write();
  /// False if it finds nothing to blame.
  bool ban_causes(const Objections& objections, bool bans_all_shapes, Bans& bans);

  [[nodiscard]] Operator at(NodeId node) const { return pass_.at(node); }
  [[nodiscard]] bool is_view(NodeId node) const { return views_[node.index()]; }
  [[nodiscard]] Tensor first_of(Tensor tensor) const;
  [[nodiscard]] bool can_dissolve(Operator view, Tensor first,
                                  std::vector<bool>& is_returned) const;
  AliasSet& aliases_of(Tensor tensor);
  Candidate& candidate_of(NodeId node);
  bool spread();
  void ask(Port port, const Dims& shape);
  std::optional<int> disturbance(NodeId node, const Candidate& candidate, const Arrangement& next);
  void change_port(Port port, const Dims& from, const Dims& to);
  [[nodiscard]] static bool can_be_written(const AliasSet& aliases, const SavedAliasSet& before);
  [[nodiscard]] bool meets(Goal goal) const;
  void finish_move(bool keeps);

  const Pass& pass_;
  Patch& patch_;
  const Bans& bans_;
  std::vector<bool> views_;      ///< By node.
  std::vector<ValueId> firsts_;  ///< By value; none for the first of an alias set.
  Tensors viewed_;
  std::unordered_map<size_t, AliasSet> alias_sets_;
  std::unordered_map<size_t, Candidate> candidates_;
  bool is_changed_ = false;

  // Of the current move.
  std::deque<Request> requests_;
  std::unordered_map<AliasSet*, SavedAliasSet> saved_alias_sets_;
  std::vector<std::pair<Candidate*, Arrangement>> saved_candidates_;
};

}  // namespace shaper::rewrite
