#include "ir/lookup.h"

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

}  // namespace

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

std::vector<std::string> split_tensor_names(const Module& module, GraphId graph,
                                            const std::vector<std::string>& lists,
                                            size_t expected) {
  std::vector<std::string> pieces;
  for (const std::string& list : lists)
    split_at_commas(list, [](std::string_view) { return false; }, pieces);
  if (pieces.size() == expected) return pieces;
  const auto is_name = [&](std::string_view name) {
    return static_cast<bool>(module.directory().named(graph, Among::tensors, name).first);
  };
  std::vector<std::string> names;
  for (const std::string& list : lists) split_at_commas(list, is_name, names);
  return names;
}

ValueId find_input(const Module& module, GraphId graph, std::string_view name) {
  if (const ValueId id = by_name(module, graph, Among::inputs, name)) return id;
  const auto indexed = by_index(module, graph, name);
  if (indexed && indexed->graph == graph && module[*indexed].is_input) return indexed->value;
  fail<BadRequest>("no input is named {}{}{}", quote_shortened(name), list_inputs(module, graph),
                   module.signatures.size() > 1 ? "\n  hint: --signature picks another entry" : "");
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
