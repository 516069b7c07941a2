#include "passes/interface/absorb.h"

#include <cstring>
#include <map>
#include <set>

#include "ir/handles.h"
#include "passes/edit/shared_subgraphs.h"
#include "passes/metadata/entries.h"
#include "passes/metadata/operator_indices.h"
#include "passes/target/versions.h"

namespace shaper {
namespace {

/// These depend on the file that they lie in.
void require_movable(const Module& other) {
  const auto refuse = [](std::string_view what) {
    fail("a model with {} cannot be joined to another", what);
  };
  if (std::ranges::any_of(other.buffers, &Buffer::holds_indices)) refuse("compressed tensors");
  for (const Graph& graph : other.graphs) {
    for (const Value& value : graph.values()) {
      if (value.traits.external) refuse("weights in another file");
    }
    for (const Node& node : graph.nodes()) {
      if (node.has(Trait::fixed_sizes)) refuse("code for an NPU");
    }
  }
}

void for_each_node(Module& module, OpCode code, const std::function<void(GraphId, Node&)>& visit) {
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      if (module[graph][node].code == code) visit(graph, module[graph][node]);
    }
  }
}

/// Variables go by their names, and tables by their numbers. LiteRT numbers the variables from 0,
/// and keeps both in one list.
void separate_state(Module& module, GraphId first) {
  using schema::HashtableOptions;
  using schema::VarHandleOptions;
  std::set<std::string_view> names;
  std::array<int64_t, 2> users{};
  for_each_node(module, OpCode::VAR_HANDLE, [&](GraphId graph, const Node& node) {
    if (graph < first) names.insert(node.options.text("shared_name"));
    ++users.at(graph < first ? 0 : 1);
  });
  const int64_t handles = users[0] + users[1];
  std::string prefix;
  for (bool collides = true; std::exchange(collides, false);) {
    for_each_node(module, OpCode::VAR_HANDLE, [&](GraphId graph, const Node& node) {
      collides |=
          graph >= first && names.contains(prefix + std::string(node.options.text("shared_name")));
    });
    if (collides) prefix += "joined/";
  }
  for_each_node(module, OpCode::VAR_HANDLE, [&](GraphId graph, Node& node) {
    if (graph < first || prefix.empty()) return;
    const std::string name = prefix + std::string(node.options.text("shared_name"));
    node.options = module.storage.edited(
        table_type<VarHandleOptions>(), node.options,
        [&](TableWriter& w) { w.bytes(VarHandleOptions::VT_SHARED_NAME, bytes_of(name)); });
  });

  for_each_node(module, OpCode::HASHTABLE,
                [&](GraphId graph, const Node& /*node*/) { ++users.at(graph < first ? 0 : 1); });
  if (users[0] == 0 || users[1] == 0) return;
  std::map<std::pair<bool, int64_t>, int64_t> tables;
  for_each_node(module, OpCode::HASHTABLE, [&](GraphId graph, Node& node) {
    const std::pair table(graph < first, node.options.scalar("table_id"));
    const int64_t id = tables.try_emplace(table, handles + std::ssize(tables)).first->second;
    node.options =
        module.storage.edited(table_type<HashtableOptions>(), node.options,
                              [&](TableWriter& w) { w.scalar(HashtableOptions::VT_TABLE_ID, id); });
  });
}

/// Without that list, LiteRT keeps all operators with side effects in their order.
void drop_dependencies_for(Module& module, const Module& other, const Listener& listener) {
  const auto has_effects = [](const Node& node) {
    return node.has(Trait::stateful) || node.code == OpCode::CUSTOM;
  };
  if ((other.graphs.size() > 1 || std::ranges::any_of(other.graphs[0].nodes(), has_effects)) &&
      drop_metadata(module, dependencies_name)) {
    listener.warn(fmt::format("dropped the metadata {}, which lacks the joined operators",
                              quote(dependencies_name)));
  }
}

/// Reads only as far as the two are equal.
std::strong_ordering compare_data(const Source& source, Bytes a, Bytes b) {
  if (a.size() != b.size() || a.data() == b.data()) return a.size() <=> b.size();
  int order = 0;
  std::vector<uint8_t> scratch;
  source.read_in_pieces(a, [&](Bytes piece) {
    const Bytes beside = std::exchange(b, b.subspan(piece.size())).first(piece.size());
    order = std::memcmp(piece.data(), source.peek(beside, scratch).data(), piece.size());
    return order == 0;
  });
  return order <=> 0;
}

/// ATTENTION writes into its caches, which look like constants.
bool is_shareable(const Module& module, const Graph& graph, const Value& value) {
  const auto writes = [&](Use use) { return graph[use.node].code == OpCode::ATTENTION; };
  return is_constant(module, value) && !module.data(value.buffer).empty() &&
         !module.buffers[value.buffer.index()].holds_indices &&
         std::ranges::none_of(value.uses, writes);
}

}  // namespace

GraphId absorb(Module& module, const std::shared_ptr<const Module>& other,
               const Listener& listener) {
  require_movable(*other);
  drop_dependencies_for(module, *other, listener);
  module.source->include({other, other->source.get()});
  const GraphId first(module.graphs.size());
  const size_t first_buffer = module.buffers.size();
  module.buffers.insert(module.buffers.end(), other->buffers.begin(), other->buffers.end());
  std::set<std::string_view> names;
  for (const Graph& graph : module.graphs) names.insert(graph.name);

  for (const GraphId id : other->graph_ids()) {
    Graph& graph = module.graphs.emplace_back((*other)[id]);
    graph.extras = without_debug_index(module.storage, graph.extras);
    while (!graph.name.empty() && !names.insert(graph.name).second)
      graph.name = module.storage.keep(std::string_view(fmt::format("joined/{}", graph.name)));
    for (Value& value : graph.values()) {
      const bool has_data = other->data(value.buffer).data() != nullptr;
      value.buffer = BufferId(has_data ? first_buffer + value.buffer.index() : 0);
      value.fact = {};
    }
    for (const NodeId each : graph.schedule()) {
      Node& node = graph[each];
      std::vector<GraphId> callees = node.callees();
      for (GraphId& callee : callees) callee = GraphId(first.index() + callee.index());
      node.options = with_callees(module.storage, node, callees);
      node.extras = without_debug_index(module.storage, node.extras);
      // Circle's runtimes ignore versions, so its writers state 1 for all.
      if (other->format == Format::circle)
        node.version = std::max(node.version, least_version({*other, {id, each}}));
      node.inherits_from = {};
      node.is_asked_for = true;
    }
  }
  separate_state(module, first);
  module.cached_directory.reset();
  return first;
}

void share_equal_weights(Module& module, GraphId first) {
  const auto for_each_constant = [&](bool are_new, const std::function<void(Value&)>& visit) {
    for (const GraphId id : module.graph_ids()) {
      if ((id >= first) != are_new) continue;
      for (Value& value : module[id].values()) {
        if (is_shareable(module, module[id], value)) visit(value);
      }
    }
  };
  std::set<size_t> sizes;
  for_each_constant(true,
                    [&](const Value& value) { sizes.insert(module.data(value.buffer).size()); });
  // Unequal weights differ in their first bytes, so only equal ones are read in full. A set asks
  // about those both ways round.
  std::pair<BufferId, BufferId> last_equal;
  const auto is_less = [&](BufferId a, BufferId b) {
    if (last_equal == std::pair(std::min(a, b), std::max(a, b))) return false;
    const std::strong_ordering order = compare_data(*module.source, module.data(a), module.data(b));
    if (order == 0) last_equal = std::minmax(a, b);
    return order < 0;
  };
  std::set<BufferId, decltype(is_less)> distinct(is_less);
  std::map<BufferId, BufferId> equals;
  const auto first_equal = [&](BufferId buffer) {
    const auto [entry, is_new] = equals.try_emplace(buffer);
    if (is_new) entry->second = *distinct.insert(buffer).first;
    return entry->second;
  };
  for_each_constant(false, [&](const Value& value) {
    if (sizes.contains(module.data(value.buffer).size())) first_equal(value.buffer);
  });
  for_each_constant(true, [&](Value& value) { value.buffer = first_equal(value.buffer); });
}

}  // namespace shaper
