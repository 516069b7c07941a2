// What the Editor does once patches are there to stay.

#include "passes/edit/editor.h"
#include "passes/edit/reshape_target.h"

namespace shaper {
namespace {

/// A pattern may be rooted this many nodes below the one that changed.
constexpr int pattern_reach = 3;
/// Past this many, a value's readers are too many to visit again on each change near it.
constexpr size_t most_readers_revisited = 8;

}  // namespace

void Editor::commit(size_t first_value, bool changes_shapes) {
  has_edited_ = true;
  const GraphId id = journal_.graph_id();
  const Graph& graph = journal_.graph();
  Worklist& worklist = inference_.worklist();
  name_values(first_value);
  const Overloaded cases{
      [&](const Journal::Linked& step) { commit_node(step.node); },
      [&](const Journal::Revised& step) {
        commit_node(step.node);
        for (const ValueId operand : step.before->node.operands) revisit_last_reader(operand);
        for (const ValueId result : graph[step.node].results) {
          if (result && step.changed_facts) worklist.push_readers({id, result});
        }
      },
      [&](const Journal::Erased& step) { note_absorbed({id, step.node}, step.last_reader); },
      [&](const Journal::OperandSet& step) {
        revisit_last_reader(step.old);
        if (graph[step.use.node].erased) return;
        worklist.push({id, step.use.node});
        for (const ValueId next : graph[step.use.node].results)
          revisit_readers(next, pattern_reach - 1);
      },
      [&](const Journal::ResultSet& step) {
        if (graph[step.node].erased) return;
        changes_shapes ? inference_.update({id, step.node}) : worklist.push({id, step.node});
        revisit_readers(graph[step.node].results[step.slot], pattern_reach);
      },
      [&](const Journal::Stored& step) { commit_constant(step.value); },
      [&](const Journal::PortsSet& step) { commit_ports(step); }};
  for (const Journal::Step& step : journal_.since(0)) std::visit(cases, step);
  journal_.clear();
  // A visit begins by sweeping. Those of a dropped patch are gone.
  for (const NodeRef node : std::exchange(too_wide_to_sweep_, {})) {
    if (node.graph == id && node.node.index() < graph.nodes().size())
      worklist.push_for_rewriting(node);
  }
}

void Editor::note_absorbed(NodeRef node, NodeId reader) {
  if (reader) origin_of(origin(node)).absorbed_by = origin({node.graph, reader}).node;
}

// luci needs every tensor to have a name of its own.
void Editor::name_values(size_t first) {
  Graph& graph = journal_.graph();
  for (size_t index = first; index < graph.values().size(); ++index) {
    Value& value = graph[ValueId(index)];
    if (!value.is_computed() && !value.is_read()) continue;
    std::string_view kind = value.is_input ? "input" : "const";
    if (value.producer) kind = info(graph[value.producer].code).name;
    const std::string name = fmt::format("{}/{}_{}", value.name, kind, index);
    value.name = module_.storage.keep(std::string_view(name));
  }
}

void Editor::commit_node(NodeId node) {
  Graph& graph = journal_.graph();
  if (graph[node].erased) return;
  kinds_.set(row_of(graph[node].code));
  inference_.worklist().push_for_rewriting({journal_.graph_id(), node});
  for (const ValueId result : graph[node].results) {
    if (!result) continue;
    if (Value& value = graph[result]; !value.stored.ranked)
      value.stored = module_.store(value.fact.shape);
    revisit_readers(result, pattern_reach);
  }
}

void Editor::commit_constant(ValueId value) {
  const Tensor constant(module_, {journal_.graph_id(), value});
  // Beside a computed target the option is a leftover, but beside a constant it is a second claim.
  if (constant.type() == TensorType::INT32 && constant.rank() == 1) {
    for (const Use use : constant.value().uses) {
      Node& reader = journal_.graph()[use.node];
      if (reader.code == OpCode::RESHAPE && use.slot == info(reader.code).slot(Role::target) &&
          reader.options)
        reader.options = new_shape_option(module_.storage, constant);
    }
  }
  inference_.worklist().push_readers(constant.ref());
  revisit_readers(value, pattern_reach);
}

void Editor::commit_ports(const Journal::PortsSet& step) {
  Graph& graph = journal_.graph();
  std::map<ValueId, ValueId> successors;
  for (size_t index = 0; index < step.now.size(); ++index) {
    const ValueId old = step.old[index];
    const ValueId now = step.now[index];
    if (old == now || !successors.emplace(old, now).second) continue;
    if (step.are_inputs || (!graph[old].is_input && !graph[old].is_output()))
      std::swap(graph[old].name, graph[now].name);
    if (!step.are_inputs) continue;
    graph[old].buffer = BufferId{0};
    if (auto names = graph.size_names.extract(old))
      graph.size_names.try_emplace(now, std::move(names.mapped()));
  }
  for (Signature& signature : module_.signatures) {
    if (signature.graph != journal_.graph_id()) continue;
    for (Signature::Port& port : step.are_inputs ? signature.inputs : signature.outputs) {
      if (const auto found = successors.find(port.value); found != successors.end())
        port.value = found->second;
    }
  }
  module_.cached_directory.reset();
}

void Editor::revisit_readers(ValueId value, int depth) {
  const Graph& graph = journal_.graph();
  if (!value || depth == 0 || graph[value].uses.size() > most_readers_revisited) return;
  for (const Use use : graph[value].uses) {
    inference_.worklist().push_for_rewriting({journal_.graph_id(), use.node});
    if (graph[use.node].results.size() == 1) revisit_readers(graph[use.node].results[0], depth - 1);
  }
}

// A value that lost a reader may now have just the one that a pattern asks for.
void Editor::revisit_last_reader(ValueId value) {
  const Graph& graph = journal_.graph();
  if (value && graph[value].producer && graph[value].uses.size() == 1)
    revisit_readers(value, pattern_reach);
}

}  // namespace shaper
