#include "passes/analysis/effects.h"

#include <algorithm>

#include "passes/infer/custom_options.h"
#include "passes/infer/rules/custom.h"

namespace shaper {
namespace {

using enum OpCode;

bool is_opaque(const Node& node) {
  if (node.code == CUSTOM) {
    return std::ranges::count(runtime_operators(), node.custom_name, &CustomOperator::name) == 0 &&
           std::ranges::count(tensorflow_operators(), tensorflow_name(node),
                              &CustomOperator::name) == 0;
  }
  return node.has(Trait::opaque) || (node.code == STABLEHLO_COMPOSITE && node.callees().empty());
}

}  // namespace

Effects::Effects(Module& module, const CallGraph& calls)
    : module_(module), graph_is_pure_(module.graphs.size()) {
  for (const GraphId id : calls.callers_first() | std::views::reverse) {
    for (const NodeId node : module[id].schedule()) mark({id, node});
    graph_is_pure_[id.index()] =
        calls.is_called(id) && std::ranges::all_of(module[id].schedule(), [&](NodeId node) {
          return is_pure({id, node});
        });
  }
}

[[gnu::flatten]] void Effects::mark(NodeRef ref) {
  const Graph& graph = module_[ref.graph];
  Node& node = module_[ref];
  const auto is_state = [&](ValueId id) {
    return id && (graph[id].is_variable() || graph[id].fact.type == TensorType::RESOURCE);
  };
  const auto mutated = items(node.extras.as<schema::Operator>().mutating_variable_inputs());
  node.touches_state = node.has(Trait::stateful) || node.has(Trait::random) ||
                       std::ranges::any_of(node.operands, is_state) ||
                       std::ranges::any_of(node.results, is_state) ||
                       std::ranges::any_of(mutated, std::identity{});
}

bool Effects::is_pure(NodeRef ref) const {
  const Node& node = module_[ref];
  return !node.touches_state && !is_opaque(node) &&
         std::ranges::all_of(node.callees(),
                             [&](GraphId callee) { return graph_is_pure_[callee.index()]; });
}

bool Effects::is_removable(NodeRef ref) const {
  const Node& node = module_[ref];
  return node.has(Trait::reads_state) || node.has(Trait::random) || is_pure(ref);
}

}  // namespace shaper
