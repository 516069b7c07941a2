#include "passes/rewrite/effects.h"

#include <algorithm>

#include "ir/call_graph.h"
#include "passes/infer/custom_options.h"
#include "passes/infer/rules/custom.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;

bool is_opaque(const Node& node) {
  if (node.code == CUSTOM) {
    return std::ranges::count(runtime_operators(), node.custom_name, &CustomOperator::name) == 0 &&
           std::ranges::count(tensorflow_operators(), tensorflow_name(node),
                              &CustomOperator::name) == 0;
  }
  // ATTENTION writes into its caches.
  return node.code == ATTENTION || node.code == RUN_MODEL || node.code == DELEGATE ||
         node.code == STABLEHLO_CUSTOM_CALL ||
         (node.code == STABLEHLO_COMPOSITE && node.callees().empty());
}

}  // namespace

bool is_random(OpCode code) {
  return code == RANDOM_UNIFORM || code == RANDOM_STANDARD_NORMAL || code == MULTINOMIAL;
}

Effects::Effects(Module& module) : module_(module), graph_is_pure_(module.graphs.size()) {
  const CallGraph calls(module);
  for (const GraphId id : calls.callers_first() | std::views::reverse) {
    for (const NodeId node : module[id].schedule()) mark({id, node});
    graph_is_pure_[id.index()] =
        calls.is_called(id) && std::ranges::all_of(module[id].schedule(), [&](NodeId node) {
          return is_pure({id, node});
        });
  }
}

void Effects::mark(NodeRef ref) {
  const Graph& graph = module_[ref.graph];
  Node& node = module_[ref];
  const auto is_state = [&](ValueId id) {
    return id && (graph[id].is_variable() || graph[id].fact.type == TensorType::RESOURCE);
  };
  const auto mutated = items(node.extras.as<schema::Operator>().mutating_variable_inputs());
  node.touches_state = node.code == CALL_ONCE || is_random(node.code) ||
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
  const OpCode code = module_[ref].code;
  return code == VAR_HANDLE || code == READ_VARIABLE || code == HASHTABLE_FIND ||
         code == HASHTABLE_SIZE || is_random(code) || is_pure(ref);
}

}  // namespace shaper::rewrite
