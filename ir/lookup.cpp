#include "ir/lookup.h"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>

#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

constexpr size_t most_listed = 20;

std::optional<ValueRef> by_index(const Module& module, GraphId graph, std::string_view name) {
  if (!name.starts_with('#')) return std::nullopt;
  size_t subgraph = graph.index();
  size_t index = 0;
  auto parsed = std::from_chars(name.begin() + 1, name.end(), index);
  if (parsed.ec == std::errc{} && parsed.ptr != name.end() && *parsed.ptr == ':') {
    subgraph = index;
    parsed = std::from_chars(parsed.ptr + 1, name.end(), index);
  }
  if (parsed.ec != std::errc{} || parsed.ptr != name.end()) return std::nullopt;
  if (subgraph >= module.graphs.size() || index >= module.graphs[subgraph].values().size())
    return std::nullopt;
  return ValueRef{GraphId(subgraph), ValueId(index)};
}

using Among = Directory::Among;

ValueId by_name(const Module& module, GraphId graph, Among among, std::string_view name) {
  const auto [first, second] = module.directory().named(graph, among, name);
  if (second) {
    fail<BadRequest>("several tensors are named {}; give one as #{} or #{}", quote_shortened(name),
                     first.index(), second.index());
  }
  return first;
}

std::string list_ports(const Module& module, GraphId graph, const std::vector<ValueId>& ports) {
  std::string text;
  for (const ValueId id : ports | std::views::take(most_listed)) {
    text += fmt::format("\n    {} {}", describe_port(module, {graph, id}),
                        to_string(module[graph][id].stored.shape()));
  }
  return ports.size() > most_listed
             ? fmt::format("{}\n    and {} more", text, ports.size() - most_listed)
             : text;
}

/// Each piece is the longest that `is_name` accepts, or else ends at the next comma.
void split_at_commas(std::string_view list, const auto& is_name, std::vector<std::string>& pieces) {
  for (size_t start = 0; start <= list.size(); start += pieces.back().size() + 1) {
    const std::string_view rest = list.substr(start);
    const size_t shortest = std::min(rest.find(','), rest.size());
    std::string_view piece = rest;
    while (piece.size() > shortest && !is_name(piece)) piece = piece.substr(0, piece.rfind(','));
    pieces.emplace_back(piece);
  }
}

/// Spaces around a piece count only if `is_name` accepts it so.
std::vector<std::string> split_lists(const std::vector<std::string>& lists, const auto& is_name) {
  std::vector<std::string> pieces;
  for (const std::string& list : lists) split_at_commas(list, is_name, pieces);
  for (std::string& piece : pieces) {
    if (!is_name(piece)) piece = std::string(trimmed(piece));
  }
  return pieces;
}

/// Where the pattern matches a name that a signature gives to an input and an output, leaves just
/// the output.
void prefer_outputs(const Module& module, GraphId graph, std::string_view pattern,
                    std::vector<ValueId>& matches) {
  for (const Signature* signature : module.directory().signatures(graph)) {
    for (const auto& [name, output] : signature->outputs) {
      if (!matches_glob(pattern, name)) continue;
      const auto input = std::ranges::find(signature->inputs, name, &Signature::Port::name);
      if (input == signature->inputs.end() || std::erase(matches, input->value) == 0) continue;
      if (std::ranges::count(matches, output) == 0) matches.push_back(output);
    }
  }
}

std::vector<ValueId> match_among(const Module& module, GraphId graph,
                                 const std::vector<std::string>& lists, bool are_outputs) {
  const size_t expected = are_outputs ? module[graph].outputs().size() : 0;
  const auto is_name = [&](std::string_view name) {
    return static_cast<bool>(module.directory().named(graph, Among::tensors, name).first);
  };
  std::vector<std::string> patterns = split_lists(lists, [](std::string_view) { return false; });
  if (patterns.size() != expected || !std::ranges::all_of(patterns, is_name))
    patterns = split_lists(lists, is_name);

  std::vector<ValueId> variable;
  std::ranges::copy_if(module[graph].value_ids(), std::back_inserter(variable),
                       [&](ValueId id) { return module[graph][id].is_computed(); });
  std::vector<ValueId> found;
  for (const std::string& pattern : patterns) {
    std::vector<ValueId> matches;
    if (!is_name(pattern) && pattern.find_first_of("*?[") != std::string::npos)
      matches = ports_matching(module, graph, variable, pattern);
    if (matches.empty()) {
      const ValueRef named = find_tensor(module, graph, pattern);
      if (named.graph != graph) {
        fail<BadRequest>("{} is not in subgraph {}\n  hint: --signature picks another signature",
                         describe(module, named), graph.index());
      }
      matches = {named.value};
    }
    if (are_outputs) prefer_outputs(module, graph, pattern, matches);
    std::ranges::copy(matches, std::back_inserter(found));
  }
  return found;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string describe_port(const Module& module, ValueRef value) {
  const std::string_view port = module.directory().port_name(value);
  const std::string tensor = describe(module[value.graph], value.value);
  return port == module[value].name ? tensor
                                    : fmt::format("{} (tensor {})", quote_shortened(port), tensor);
}

std::string list_inputs(const Module& module, GraphId graph) {
  const auto& inputs = module[graph].inputs();
  return inputs.empty() ? "" : "\n  the inputs are:" + list_ports(module, graph, inputs);
}

ValueRef find_tensor(const Module& module, GraphId preferred, std::string_view name) {
  if (name.empty()) fail<BadRequest>("a tensor's name is empty\n  hint: #7 names one by its index");
  if (const ValueId id = by_name(module, preferred, Among::tensors, name)) return {preferred, id};
  if (const auto indexed = by_index(module, preferred, name)) return *indexed;
  std::string similar;
  size_t count = 0;
  for (const GraphId graph : module.graph_ids()) {
    if (const ValueId id = by_name(module, graph, Among::tensors, name)) return {graph, id};
    for (const ValueId id : module[graph].value_ids()) {
      if (module[graph][id].name.find(name) == std::string_view::npos || ++count > most_listed)
        continue;
      similar +=
          fmt::format("\n    #{}{} {}", graph == preferred ? "" : fmt::format("{}:", graph.index()),
                      id.index(), quote_shortened(module[graph][id].name));
    }
  }
  if (!similar.empty())
    fail<BadRequest>("no tensor is named {}\n  names that contain it:{}", quote_shortened(name),
                     similar);
  fail<BadRequest>(
      "no tensor is named {}\n  the outputs are:{}\n  hint: --print lists every tensor, and #7 "
      "names one by its index",
      quote_shortened(name), list_ports(module, preferred, module[preferred].outputs()));
}

bool matches_glob(std::string_view pattern, std::string_view name) {
  return name == pattern ||
         fnmatch(std::string(pattern).c_str(), std::string(name).c_str(), FNM_NOESCAPE) == 0;
}

std::vector<ValueId> ports_matching(const Module& module, GraphId graph,
                                    const std::vector<ValueId>& ports, std::string_view pattern) {
  std::vector<ValueId> found;
  std::ranges::copy_if(ports, std::back_inserter(found), [&](ValueId id) {
    return matches_glob(pattern, module.directory().port_name({graph, id})) ||
           matches_glob(pattern, module[graph][id].name);
  });
  return found;
}

std::vector<ValueId> match_tensors(const Module& module, GraphId graph,
                                   const std::vector<std::string>& lists) {
  return match_among(module, graph, lists, false);
}

std::vector<ValueId> match_outputs(const Module& module, GraphId graph,
                                   const std::vector<std::string>& lists) {
  return match_among(module, graph, lists, true);
}

std::vector<NodeRef> pick_operators(const Module& module, GraphId preferred,
                                    std::string_view where) {
  std::vector<NodeRef> found;
  const auto add_all = [&](const std::function<bool(const Graph&, const Node&)>& is_picked) {
    for (const GraphId graph : module.graph_ids()) {
      for (const NodeId node : module[graph].schedule()) {
        if (is_picked(module[graph], module[graph][node])) found.push_back({graph, node});
      }
    }
    return !found.empty();
  };
  const auto is_of_kind = [&](const Graph& /*graph*/, const Node& node) {
    return where == kind_of(node);
  };
  if (add_all(is_of_kind)) return found;
  const bool is_name =
      static_cast<bool>(module.directory().named(preferred, Among::tensors, where).first);
  if (!is_name && find_operator(where) != nullptr) fail<BadRequest>("the model has no {}", where);
  const auto has_result = [&](const Graph& graph, const Node& node) {
    return std::ranges::any_of(node.results, [&](ValueId result) {
      return result && matches_glob(where, graph[result].name);
    });
  };
  if (!is_name && where.find_first_of("*?[") != std::string_view::npos && add_all(has_result))
    return found;
  const ValueRef result = find_tensor(module, preferred, where);
  if (!module[result].producer) fail<BadRequest>("no operator makes {}", describe(module, result));
  return {{result.graph, module[result].producer}};
}

std::vector<size_t> match_signatures(const Module& module, const std::vector<std::string>& lists) {
  const auto is_key = [&](std::string_view key) {
    return std::ranges::count(module.signatures, key, &Signature::key) > 0;
  };
  std::vector<size_t> found;
  for (const std::string& pattern : split_lists(lists, is_key)) {
    bool has_match = false;
    for (size_t i = 0; i < module.signatures.size(); ++i) {
      const std::string_view key = module.signatures[i].key;
      if (is_key(pattern) ? key != pattern
                          : pattern != fmt::format("#{}", i) && !matches_glob(pattern, key))
        continue;
      has_match = true;
      if (std::ranges::count(found, i) == 0) found.push_back(i);
    }
    if (!has_match) find_signature(module, pattern);
  }
  return found;
}

ValueId find_input(const Module& module, GraphId graph, std::string_view name) {
  if (const ValueId id = by_name(module, graph, Among::inputs, name)) return id;
  const auto indexed = by_index(module, graph, name);
  if (indexed && indexed->graph == graph && module[*indexed].is_input) return indexed->value;
  fail<BadRequest>(
      "no input is named {}{}{}", quote_shortened(name), list_inputs(module, graph),
      module.signatures.size() > 1 ? "\n  hint: --signature picks another signature" : "");
}

GraphId find_signature(const Module& module, std::string_view key) {
  const auto found = std::ranges::find(module.signatures, key, &Signature::key);
  if (found != module.signatures.end()) return found->graph;
  std::vector<std::string> keys;
  for (const Signature& signature : module.signatures) keys.push_back(quote(signature.key));
  fail<BadRequest>("there is no signature {}; the model has {}", quote(key),
                   keys.empty() ? "none" : fmt::format("{}", fmt::join(keys, ", ")));
}

}  // namespace shaper
