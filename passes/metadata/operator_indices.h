#pragma once

// Metadata that names operators by their index.

#include <optional>
#include <vector>

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

inline constexpr std::string_view origins_name = "ONE_op_table";

/// What has become of one subgraph's operators.
struct MovedOperators {
  GraphId old_graph;
  /// For each old index, the ascending new indices of the operators that stand for it.
  std::vector<std::vector<uint32_t>> successors;
  /// For each old index, the old operator that has taken over its work, if any.
  std::vector<NodeId> absorbed_by;
};

/// One for each subgraph that is left, in their new order.
using Moves = std::vector<MovedOperators>;

inline constexpr std::string_view dependencies_name = "model_control_dependencies";

/// The pairs of the first subgraph's operators that must keep their order, the earlier one first.
std::vector<std::pair<NodeId, NodeId>> control_dependencies(const Module& module);

bool has_operator_metadata(const Module& module);
/// Makes all such metadata follow the operators. What cannot is dropped, with a warning.
void remap_operator_metadata(Module& module, const Moves& moves, const Listener& listener);

/// Adds `ONE_source_table` and `ONE_op_table`, in which each operator of the first subgraph is its
/// own source. A model that has both keeps them.
void add_origin_tables(Module& module);

/// The new contents of one entry; nothing if it is damaged or cannot follow.
using Remapped = std::optional<std::vector<uint8_t>>;

/// `ONE_op_table`: the nodes of the source model that each operator comes from.
Remapped remap_origin_table(Bytes table, const MovedOperators& main);
/// `CIRCLE_TRAINING`. `lost` counts the trainable operators that nothing stands for.
Remapped remap_training(Bytes training, const MovedOperators& main, size_t& lost);
/// `model_control_dependencies`: operators that must run before others, though no tensor says so.
Remapped remap_control_dependencies(Bytes dependencies, const Moves& moves);

}  // namespace shaper
