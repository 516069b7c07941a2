#include "passes/rewrite/layout/layout.h"

#include "passes/rewrite/layout/choice.h"
#include "passes/rewrite/layout/rebuild.h"

namespace shaper::layout {
namespace {

/// The TRANSPOSEs that a change leaves may move on. This bounds how often.
constexpr int most_sweeps = 8;

bool improve_around(Editor& editor, Operator transpose, Goal goal, std::vector<uint8_t>& visits) {
  const auto order = transposition_by(transpose);
  if (!order) return false;
  const auto improve = [&](Tensor start, const Order& proposed) {
    const Region region(editor, start, proposed, visits);
    if (region.moves().empty()) return false;
    const auto chosen = choose_moves(region, transpose, goal);
    if (chosen) rebuild(editor, region, *chosen);
    return chosen.has_value();
  };
  return improve(transpose.result(), inverse(*order)) || improve(transpose.operand(0), *order);
}

}  // namespace

bool optimize(Editor& editor, Goal goal) {
  const GraphId id = editor.graph_id();
  const Graph& graph = editor.module()[id];
  std::vector<uint8_t> visits;
  std::vector<NodeId> nodes = graph.schedule();
  bool changed = false;
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    const size_t first_new = graph.nodes().size();
    for (const NodeId node : nodes) {
      if (!graph[node].erased)
        changed |= improve_around(editor, {editor.module(), {id, node}}, goal, visits);
    }
    nodes.clear();
    for (size_t node = first_new; node < graph.nodes().size(); ++node) nodes.emplace_back(node);
  }
  return changed;
}

}  // namespace shaper::layout
