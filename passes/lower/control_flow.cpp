#include "passes/lower/control_flow.h"

#include <set>

#include "passes/edit/copies.h"

namespace shaper::lower {
namespace {

/// The copies of passes/edit/copies.h are made at run time.
bool is_computed_while_preparing(Tensor tensor) {
  const Contents& contents = tensor.value().fact.contents;
  const auto follows_from_sizes = [](const Element& each) {
    return follows_from_input_sizes(each.dim);
  };
  return contents && tensor.value().producer &&
         std::ranges::all_of(*contents, follows_from_sizes) && tensor.made_by() != OpCode::CAST &&
         tensor.made_by() != OpCode::MAXIMUM;
}

}  // namespace

std::vector<BranchOutput> find_faulty_branch_outputs(const Module& module) {
  std::set<GraphId> branches;
  for (const Graph& graph : module.graphs) {
    for (const NodeId node : graph.callers()) {
      if (graph[node].code != OpCode::IF) continue;
      std::ranges::copy(graph[node].callees(), std::inserter(branches, branches.end()));
    }
  }
  std::vector<BranchOutput> faulty;
  for (const GraphId branch : branches) {
    const std::vector<ValueId>& outputs = module[branch].outputs();
    std::set<ValueId> returned;
    for (size_t index = 0; index < outputs.size(); ++index) {
      const Tensor output(module, {branch, outputs[index]});
      const bool is_repeated = !returned.insert(output.id()).second;
      if ((is_repeated && output.value().producer) || is_computed_while_preparing(output))
        faulty.push_back({branch, index});
    }
  }
  return faulty;
}

void copy_branch_outputs(Editor& editor, const std::vector<BranchOutput>& outputs) {
  const Module& module = editor.module();
  for (const BranchOutput& each : outputs) {
    const Tensor output(module, {each.branch, module[each.branch].outputs()[each.index]});
    apply_with_copy(editor, {module, {each.branch, output.value().producer}}, output,
                    [&](Patch& patch, Tensor copy) { patch.set_output(each.index, copy); });
  }
}

}  // namespace shaper::lower
