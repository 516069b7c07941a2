#pragma once

#include <vector>

#include "passes/resize/constants/index_tables.h"
#include "passes/resize/constants/indices_at_run_time.h"
#include "passes/resize/solver/size_system.h"

namespace shaper::resize {

/// The size system of some entry graphs and all that they call, built from the axis maps.
class GraphSizes {
 public:
  GraphSizes(Module& module, const std::vector<GraphId>& entries);

  [[nodiscard]] const Module& module() const { return module_; }
  SizeSystem& system() { return system_; }
  [[nodiscard]] const RunTimeIndices& run_time_indices() const { return indices_; }
  /// Each comes after those that it calls.
  [[nodiscard]] const std::vector<GraphId>& graphs() const { return graphs_; }

  /// The size of an axis of a ranked tensor that is no constant.
  SizeId size(Tensor tensor, size_t axis);
  /// Likewise for any operand. Each reader of a constant sizes it on its own.
  SizeId operand_size(Operator op, size_t slot, size_t axis);
  /// Whether a tensor is a constant, or is computed from constants alone.
  [[nodiscard]] bool is_fixed(Tensor tensor) const;

  /// False if the operator is known to store no size of a tensor.
  [[nodiscard]] bool may_hold_sizes(Operator op) const {
    return !by_graph_[op.ref().graph.index()].holds_no_sizes[op.ref().node.index()];
  }

  // Once the system is solved:

  /// One for each axis; empty for an unranked or omitted tensor.
  LengthList operand_lengths(Operator op, size_t slot);
  LengthList lengths(Tensor tensor);
  /// Visits each operator with an operand or result that changes.
  void for_each_affected(const std::function<void(Operator)>& visit);

 private:
  struct Mapped;

  void add_graph(GraphId id);
  void add_ports(GraphId entry);
  void add_loose_ends(Operator op, const axes::AxisMap& map);
  void add_operator(Operator op);
  void add_sorting(Operator op);
  void add_call(Operator op);
  void tie_or_pin(Operator op, Tensor tensor, SizeId first, Tensor other);
  void add_map(Operator op, const axes::AxisMap& map);
  void add_operand(Mapped& mapped, size_t slot);
  void add_axis(const Mapped& mapped, Tensor tensor, size_t axis, SizeId size,
                const axes::Axis& parts);
  void add_links(Operator op, const axes::AxisMap& map, const SizeIds& factors);
  void add_link(Operator op, const axes::Link& link, const SizeIds& factors);
  void add_search(Operator op, const axes::AxisMap& map);
  void add_indices(const Address& address);
  bool add_run_time_slice(Operator op, const axes::Link& link, SizeId from, SizeId taken);
  bool is_affected(Operator op);
  SizeId add_sizes(Tensor tensor);
  LengthList lengths(Tensor tensor, SizeId first);

  struct PerValue {
    SizeId first;  ///< The sizes of its axes follow each other.
    bool is_fixed = false;
  };

  struct PerGraph {
    std::vector<PerValue> values;
    std::vector<bool> holds_no_sizes;  ///< By node.
    /// For each operand of each node, the first size that the node gives it, if it is a constant.
    std::vector<SizeId> constants;
    std::vector<uint32_t> first_operands;  ///< By node, among those. One more marks their end.
  };

  [[nodiscard]] const PerValue& about(Tensor tensor) const {
    return by_graph_[tensor.ref().graph.index()].values[tensor.id().index()];
  }
  PerValue& about(Tensor tensor) {
    return by_graph_[tensor.ref().graph.index()].values[tensor.id().index()];
  }
  std::span<SizeId> constants_of(Operator op);

  const Module& module_;
  SizeSystem system_;
  RunTimeIndices indices_;
  IndexTables index_tables_;
  std::vector<GraphId> graphs_;
  std::vector<PerGraph> by_graph_;
};

}  // namespace shaper::resize
