#include "passes/rewrite/layout/layout.h"

#include "passes/rewrite/layout/choice.h"
#include "passes/rewrite/layout/rebuild.h"

namespace shaper::layout {
namespace {

/// The TRANSPOSEs that a change leaves may move on. This bounds how often.
constexpr int most_sweeps = 8;
constexpr int most_attempts = 3;

bool improve_around(const rewrite::Pass& pass, Operator transpose, Goal goal, Visits& visits) {
  const auto order = permutation_of(transpose);
  if (!order || !transpose.operand(0).shape()) return false;
  const auto improve = [&](Tensor start, const Order& proposed) {
    // Where the target objects, the operators concerned stay as they are.
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
      Patch patch(pass.editor, transpose, pass.purpose);
      const Region region(patch, start, proposed, visits);
      const auto chosen =
          region.moves().empty() ? std::nullopt : choose_moves(region, transpose, goal);
      if (!chosen) break;
      rebuild(patch, region, *chosen);
      const Verdict verdict = pass.editor.apply(patch);
      if (verdict) return true;
      const auto is_moved = [&](const Objection& each) {
        return region.move_of(pass.at(each.place)).has_value();
      };
      if (std::ranges::none_of(verdict.refused, is_moved)) break;
      for (const Objection& each : verdict.refused) visits.spend({pass.id, each.place});
    }
    return false;
  };
  return improve(transpose.result(), inverse(*order)) || improve(transpose.operand(0), *order);
}

}  // namespace

bool optimize(const rewrite::Pass& pass, Goal goal) {
  const Graph& graph = pass.graph();
  Visits visits(pass.editor);
  std::vector<NodeId> nodes = graph.schedule();
  bool changed = false;
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    const size_t first_new = graph.nodes().size();
    for (const NodeId node : nodes) {
      if (!graph[node].erased) changed |= improve_around(pass, pass.at(node), goal, visits);
    }
    nodes.clear();
    for (size_t node = first_new; node < graph.nodes().size(); ++node) nodes.emplace_back(node);
  }
  return changed;
}

}  // namespace shaper::layout
