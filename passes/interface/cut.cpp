#include "passes/interface/cut.h"

#include <charconv>
#include <map>
#include <set>

#include "ir/lookup.h"
#include "passes/analysis/effects.h"
#include "passes/analysis/kinship.h"
#include "passes/edit/ports.h"
#include "passes/interface/size_naming.h"
#include "passes/metadata/cut_mark.h"

namespace shaper {
namespace {

std::vector<ValueId> distinct(std::vector<ValueId> values) {
  std::set<ValueId> seen;
  std::erase_if(values, [&](ValueId value) { return !seen.insert(value).second; });
  return values;
}

/// Marks the `nodes` and those that `values` come from, going back as far as the `bounds`.
std::vector<bool> upstream_of(const Graph& graph, std::vector<NodeId> nodes,
                              const std::vector<ValueId>& values,
                              const std::set<ValueId>& bounds = {}) {
  const auto follow = [&](const auto& operands) {
    for (const ValueId value : operands) {
      if (value && graph[value].producer && !bounds.contains(value))
        nodes.push_back(graph[value].producer);
    }
  };
  std::vector<bool> marks(graph.nodes().size());
  for (follow(values); !nodes.empty();) {
    const NodeId node = nodes.back();
    nodes.pop_back();
    if (marks[node.index()]) continue;
    marks[node.index()] = true;
    follow(graph[node].operands);
  }
  return marks;
}

/// The nodes that stay although no output needs them. Cutting off a custom operator is what new
/// outputs are often for, so only state keeps a node.
std::vector<NodeId> roots_of(Module& module, const Cut& cut) {
  const Graph& graph = module[cut.graph];
  const Effects effects(module, CallGraph(module));
  std::vector<NodeId> roots;
  std::ranges::copy_if(graph.schedule(), std::back_inserter(roots), [&](NodeId id) {
    if (!cut.selected.empty()) return static_cast<bool>(cut.selected[id.index()]);
    return graph[id].results.empty() ||
           (info(graph[id].code).calls_subgraphs && !effects.is_removable({cut.graph, id}));
  });
  return roots;
}

void erase_all_but(Graph& graph, const std::vector<bool>& kept) {
  for (const NodeId node : graph.schedule()) {
    if (!kept[node.index()]) graph.erase(node);
  }
  graph.sort();
}

bool reads_state_outside(const Graph& graph, const Cut& cut, const std::vector<bool>& needed) {
  return std::ranges::any_of(graph.schedule(), [&](NodeId id) {
    return needed[id.index()] && !cut.selected[id.index()] &&
           (graph[id].has(Trait::reads_state) || info(graph[id].code).calls_subgraphs);
  });
}

/// Whether some of the old outputs stay, and the others are left to a second part.
bool divides_outputs(const Graph& graph, const Cut& cut, const std::vector<bool>& needed) {
  const std::set<ValueId> kept(cut.outputs.begin(), cut.outputs.end());
  const auto stays = [&](ValueId output) { return kept.contains(output); };
  const auto is_seam = [&](ValueId output) {
    return std::ranges::any_of(graph[output].uses,
                               [&](Use use) { return !needed[use.node.index()]; });
  };
  return std::ranges::any_of(graph.outputs(), stays) &&
         !std::ranges::all_of(graph.outputs(), stays) &&
         (!cut.selected.empty() || std::ranges::any_of(kept, is_seam));
}

/// A variable tensor, or the handle of a variable or table.
bool is_state_of(const Graph& graph, ValueId id) {
  const Value& value = graph[id];
  return value.is_variable() || value.stored_type == TensorType::RESOURCE ||
         (value.producer && graph[value.producer].code == OpCode::VAR_HANDLE);
}

void require_feedable(const Module& module, ValueRef ref) {
  const Value& value = module[ref];
  if (is_state_of(module[ref.graph], ref.value)) {
    fail_at<BadRequest>(
        locus_of(module, ref), "the cut needs {}, which is state and cannot be an input{}",
        describe(module, ref),
        value.producer ? "\n  hint: keep " + label(module[ref.graph], value.producer) : "");
  }
  if (value.traits.sparse || value.traits.compressed || value.traits.external) {
    fail_at<BadRequest>(
        locus_of(module, ref),
        "{} is sparse, compressed or stored in another file, and cannot be an input",
        describe(module, ref));
  }
}

/// A node that stays would overwrite the input.
void require_cut_off(const Module& module, const Cut& cut, ValueId input,
                     const std::vector<bool>& needed) {
  const Graph& graph = module[cut.graph];
  const NodeId producer = graph[input].producer;
  if (!producer || !needed[producer.index()]) return;
  const auto is_missing = [&](ValueId result) {
    if (!result || std::ranges::count(cut.inputs, result) > 0) return false;
    return graph[result].is_output() || std::ranges::any_of(graph[result].uses, [&](Use use) {
             return needed[use.node.index()];
           });
  };
  const auto* missing = std::ranges::find_if(graph[producer].results, is_missing);
  if (missing == graph[producer].results.end()) {
    fail_at<BadRequest>(locus_of(module, ValueRef{cut.graph, input}),
                        "{} cannot be an input: {} makes it, and has side effects",
                        describe(module, ValueRef{cut.graph, input}), label(graph, producer));
  }
  fail_at<BadRequest>(locus_of(module, ValueRef{cut.graph, *missing}),
                      "the cut needs {}, which {} makes together with the new input {}\n"
                      "  hint: add it to --change_inputs",
                      describe(module, ValueRef{cut.graph, *missing}), label(graph, producer),
                      describe(graph, input));
}

/// `7` or `3-17`; nothing for other text.
std::optional<std::pair<size_t, size_t>> parse_index_range(std::string_view text) {
  const auto number = [](std::string_view digits) -> std::optional<size_t> {
    size_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    return error == std::errc{} && end == digits.end() ? std::optional(value) : std::nullopt;
  };
  const size_t dash = text.find('-');
  const auto first = number(trimmed(text.substr(0, dash)));
  const auto last = dash == std::string_view::npos ? first : number(trimmed(text.substr(dash + 1)));
  return first && last ? std::optional(std::pair(*first, *last)) : std::nullopt;
}

std::vector<bool> parse_selection(const Module& module, GraphId id, const std::string& list) {
  const Graph& graph = module[id];
  std::vector<bool> selected(graph.nodes().size());
  std::vector<std::string_view> names;
  for (const auto piece : std::views::split(list, ',')) {
    const std::string_view text(piece.begin(), piece.end());
    const auto range = parse_index_range(text);
    if (!range) {
      names.push_back(text);
      continue;
    }
    if (range->first > range->second) fail<BadRequest>("the range {} is empty", quote(text));
    if (range->second >= selected.size()) {
      fail<BadRequest>("there is no operator {}; the subgraph has {}", range->second,
                       counted(selected.size(), "operator"));
    }
    for (size_t index = range->first; index <= range->second; ++index) selected[index] = true;
  }
  if (names.empty()) return selected;
  for (const ValueId value : match_tensors(module, id, {fmt::to_string(fmt::join(names, ","))})) {
    if (graph[value].producer) selected[graph[value].producer.index()] = true;
  }
  return selected;
}

/// Variables and tables get their first contents from a CALL_ONCE.
void require_initializers(const Module& module, const Cut& cut) {
  const Graph& graph = module[cut.graph];
  const bool has_state = std::ranges::any_of(graph.node_ids(), [&](NodeId id) {
    return cut.selected[id.index()] &&
           (graph[id].code == OpCode::VAR_HANDLE || graph[id].code == OpCode::HASHTABLE);
  });
  for (const NodeId id : graph.callers()) {
    if (has_state && graph[id].code == OpCode::CALL_ONCE && !cut.selected[id.index()])
      fail<BadRequest>("the cut needs {}, which initialises its state", label(graph, id));
  }
}

/// Several handles may stand for one variable or table.
bool is_same_state(const Graph& graph, ValueId a, ValueId b) {
  if (a == b) return true;
  const NodeId first = graph[a].producer;
  const NodeId second = graph[b].producer;
  return first && second && graph[first].code == graph[second].code &&
         (graph[first].code == OpCode::VAR_HANDLE || graph[first].code == OpCode::HASHTABLE) &&
         same_contents(graph[first].options, graph[second].options);
}

/// A part has its own copy of the state, which operators in other parts would not change.
void require_writers(const Module& module, const Cut& cut) {
  const Graph& graph = module[cut.graph];
  std::set<ValueId> read;
  std::map<ValueId, NodeId> written_outside;
  for (const NodeId id : graph.schedule()) {
    for (const ValueId operand : graph[id].operands) {
      if (!operand || !is_state_of(graph, operand)) continue;
      if (cut.selected[id.index()]) {
        if (!graph[id].results.empty()) read.insert(operand);
      } else if (!graph[id].has(Trait::reads_state)) {
        written_outside.emplace(operand, id);
      }
    }
  }
  for (const auto& [written, writer] : written_outside) {
    for (const ValueId state : read) {
      if (!is_same_state(graph, state, written)) continue;
      fail<BadRequest>("the cut needs {}, which changes its state {}", label(graph, writer),
                       describe(graph, state));
    }
  }
}

}  // namespace

Cut cut_at_tensors(const Module& module, GraphId graph, const std::vector<std::string>& inputs,
                   const std::vector<std::string>& outputs) {
  require_uncalled(module, graph);
  const std::vector<ValueId>& old = module[graph].outputs();
  Cut cut{.graph = graph,
          .inputs = distinct(match_tensors(module, graph, inputs)),
          .outputs = outputs.empty() ? old : match_outputs(module, graph, outputs)};
  for (const ValueId input : cut.inputs) require_feedable(module, {graph, input});
  return cut;
}

Cut cut_at_operators(const Module& module, GraphId id, const std::string& operators) {
  require_uncalled(module, id);
  const Graph& graph = module[id];
  Cut cut{.graph = id, .selected = parse_selection(module, id, operators)};
  const auto is_outside = [&](NodeId node) { return node && !cut.selected[node.index()]; };
  const auto comes_in = [&](ValueId value) {
    return value && (graph[value].is_input || is_outside(graph[value].producer));
  };
  for (const NodeId node : graph.schedule()) {
    if (is_outside(node)) continue;
    std::ranges::copy_if(graph[node].operands, std::back_inserter(cut.inputs), comes_in);
    std::ranges::copy_if(graph[node].results, std::back_inserter(cut.outputs), [&](ValueId value) {
      return value && (graph[value].is_output() || !graph.has_read_result(node) ||
                       std::ranges::any_of(graph[value].uses, is_outside, &Use::node));
    });
  }
  if (cut.outputs.empty())
    fail<BadRequest>("{} selects no operator with a result", quote(operators));
  cut.inputs = distinct(std::move(cut.inputs));
  for (const ValueId input : cut.inputs) require_feedable(module, {id, input});
  // A handle is of no use outside the model, and the operators there make their own.
  std::erase_if(cut.outputs, [&](ValueId value) {
    return graph[graph[value].producer].code == OpCode::VAR_HANDLE;
  });
  require_initializers(module, cut);
  require_writers(module, cut);
  return cut;
}

void cut_outputs(Module& module, const Cut& cut, bool has_facts, const Listener& listener) {
  Graph& graph = module[cut.graph];
  std::vector<PortHistory> outputs = port_histories(module, cut.graph, Side::outputs, cut.outputs);
  if (has_facts)
    find_kin(Side::outputs, Flow::upstream, port_tensors(module, cut.graph, Side::outputs),
             outputs);
  for (Graph& each : module.graphs) {
    for (Value& value : each.values()) value.fact.type = value.stored_type;
  }
  std::vector<ValueId> wanted = cut.outputs;
  wanted.insert(wanted.end(), cut.inputs.begin(), cut.inputs.end());
  std::vector<bool> needed = upstream_of(graph, roots_of(module, cut), wanted);
  // The shape of a new input that comes from a variable depends on all that is written to that.
  if (!cut.selected.empty() && reads_state_outside(graph, cut, needed)) {
    std::vector<NodeId> roots = roots_of(module, cut);
    std::ranges::copy(roots_of(module, {.graph = cut.graph}), std::back_inserter(roots));
    needed = upstream_of(graph, std::move(roots), wanted);
  }
  if (divides_outputs(graph, cut, needed)) mark_as_part(module, cut.graph);
  // As in circle2circle, each of as many new outputs stands in for an old one.
  if (cut.selected.empty() && cut.outputs.size() == graph.outputs().size())
    pass_on_output_names(module, cut.graph, cut.outputs);
  set_ports(module, cut.graph, Side::outputs, outputs, listener);
  erase_all_but(graph, needed);
}

std::vector<std::string> cut_inputs(Module& module, const Cut& cut, const Symbols& symbols,
                                    const Listener& listener) {
  Graph& graph = module[cut.graph];
  const std::set<ValueId> given(cut.inputs.begin(), cut.inputs.end());
  const std::vector<bool> needed = upstream_of(graph, roots_of(module, cut), cut.outputs, given);
  for (const ValueId input : cut.inputs) require_cut_off(module, cut, input, needed);
  std::vector<PortHistory> inputs = port_histories(module, cut.graph, Side::inputs, cut.inputs);
  for (PortHistory& input : inputs) {
    // Bytes from inside a model are no raw pixels, which MediaPipe would take them for.
    if (input.tensor.type() == TensorType::UINT8) continue;
    find_kin(Side::inputs, Flow::downstream, port_tensors(module, cut.graph, Side::inputs),
             {&input, 1});
  }
  erase_all_but(graph, needed);

  for (const PortHistory& old : port_histories(module, cut.graph, Side::inputs, graph.inputs())) {
    if (old.tensor.value().is_read() && !given.contains(old.tensor.id())) inputs.push_back(old);
  }
  for (const ValueId input : cut.inputs) {
    graph[input].buffer = BufferId(0);
    if (!graph[input].is_read())
      listener.warn(fmt::format("no output depends on the new input {}", describe(graph, input)));
  }
  set_ports(module, cut.graph, Side::inputs, inputs, listener);
  return name_input_sizes(module, cut.graph, symbols);
}

}  // namespace shaper
