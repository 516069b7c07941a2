#include "passes/interface/absorb.h"

#include <map>
#include <set>

#include "passes/edit/ports.h"
#include "passes/edit/shared_subgraphs.h"
#include "passes/metadata/entries.h"
#include "passes/metadata/operator_indices.h"
#include "passes/target/versions.h"

namespace shaper {
namespace {

constexpr std::string_view default_signature_key = "serving_default";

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

/// `named` is `graph`, or the graph that it was copied from.
Signature signature_for(Module& module, std::string_view key, GraphId graph, const Module& owner,
                        GraphId named) {
  Signature signature{.key = module.storage.keep(key), .graph = graph};
  for (const Side side : both_sides) {
    for (const ValueId port : ports_of(owner[named], side))
      add_port(module, signature, side, port, owner.directory().port_name({named, port}));
  }
  return signature;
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

void add_signature(Module& module, std::string_view key, const Module& part, GraphId absorbed) {
  const GraphId first(0);
  if (module.signatures.empty())
    module.signatures.push_back(signature_for(module, default_signature_key, first, module, first));
  if (key.empty() || std::ranges::count(module.signatures, key, &Signature::key) > 0)
    fail<BadRequest>("a new signature needs a key of its own, not {}", quote(key));
  Signature signature = part.signatures.empty() ? signature_for(module, key, absorbed, part, first)
                                                : part.signatures[0];
  signature.key = module[absorbed].name = module.storage.keep(key);
  signature.graph = absorbed;
  module.signatures.push_back(std::move(signature));
  module.cached_directory.reset();
}

}  // namespace shaper
