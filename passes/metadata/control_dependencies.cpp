// LiteRT's control edges: varints for a version, a count of subgraphs, and for each of those a
// count of edges and their ends. The ends are signed, and so doubled.

#include <algorithm>
#include <set>

#include "passes/metadata/operator_indices.h"

namespace shaper {
namespace {

constexpr uint32_t known_version = 1;
constexpr uint32_t digit_bits = 7;
constexpr uint32_t more_digits = 1U << digit_bits;

struct Edge {
  uint32_t before = 0;
  uint32_t after = 0;
  friend auto operator<=>(Edge, Edge) = default;
};
using Edges = std::vector<Edge>;

std::optional<uint32_t> take_varint(Bytes& rest) {
  uint64_t number = 0;
  for (uint32_t shift = 0; shift < 32 && !rest.empty(); shift += digit_bits) {
    const uint8_t digit = rest.front();
    rest = rest.subspan(1);
    number |= uint64_t{digit % more_digits} << shift;
    if (number > UINT32_MAX) break;
    if (digit < more_digits) return static_cast<uint32_t>(number);
  }
  return std::nullopt;
}

void append_varint(std::vector<uint8_t>& bytes, size_t number) {
  for (; number >= more_digits; number >>= digit_bits)
    bytes.push_back(static_cast<uint8_t>(number | more_digits));
  bytes.push_back(static_cast<uint8_t>(number));
}

std::optional<Edges> take_edges(Bytes& rest) {
  const auto count = take_varint(rest);
  if (!count) return std::nullopt;
  Edges edges;
  while (edges.size() < *count) {
    const auto before = take_varint(rest);
    const auto after = take_varint(rest);
    if (!before || !after || *before % 2 != 0 || *after % 2 != 0) return std::nullopt;
    edges.push_back({.before = *before / 2, .after = *after / 2});
  }
  return edges;
}

std::optional<std::vector<Edges>> read(Bytes rest) {
  const auto version = take_varint(rest);
  const auto count = take_varint(rest);
  if (version != known_version || !count) return std::nullopt;
  std::vector<Edges> graphs;
  while (graphs.size() < *count) {
    auto edges = take_edges(rest);
    if (!edges) return std::nullopt;
    graphs.push_back(std::move(*edges));
  }
  return rest.empty() ? std::optional(std::move(graphs)) : std::nullopt;
}

/// Edges that imply each order that the old ones did, also through operators that have gone.
///
/// Joining all that came before such an operator to all that came after would square their number.
/// So the latest of the former stands in for it, and the others must run before that one, as they
/// do already. Likewise, the operators that were made of one form a chain.
std::optional<std::set<Edge>> follow(Edges old, const MovedOperators& moved) {
  const auto& successors = moved.successors;
  std::set<Edge> edges;
  // For each old operator, the new one by whose end it has run.
  std::vector<std::optional<uint32_t>> end(successors.size());
  const auto enter = [&](uint32_t index) {
    const std::vector<uint32_t>& chain = successors[index];
    if (chain.empty() || end[index]) return;
    for (size_t i = 1; i < chain.size(); ++i) edges.insert({chain[i - 1], chain[i]});
    end[index] = chain.back();
  };
  std::ranges::sort(old, {}, &Edge::after);
  for (const auto [before, after] : old) {
    if (before >= after || after >= successors.size()) return std::nullopt;
    enter(before);
    enter(after);
    if (!end[before]) continue;
    if (!successors[after].empty()) {
      if (*end[before] >= successors[after].front()) return std::nullopt;
      edges.insert({*end[before], successors[after].front()});
    } else {
      const uint32_t other = end[after].value_or(*end[before]);
      end[after] = std::max(other, *end[before]);
      if (other != *end[before]) edges.insert({std::min(other, *end[before]), *end[after]});
    }
  }
  return edges;
}

}  // namespace

std::vector<std::pair<NodeId, NodeId>> control_dependencies(const Module& module) {
  std::vector<std::pair<NodeId, NodeId>> pairs;
  const Metadata* entry = module.find_metadata(dependencies_name);
  const auto graphs = entry == nullptr ? std::nullopt : read(module.data(entry->buffer));
  if (!graphs || graphs->empty()) return pairs;
  for (const auto [before, after] : graphs->front()) {
    if (before < after && after < module[GraphId(0)].nodes().size())
      pairs.emplace_back(NodeId(before), NodeId(after));
  }
  return pairs;
}

Remapped remap_control_dependencies(Bytes dependencies, const Moves& moves) {
  const auto old = read(dependencies);
  if (!old) return std::nullopt;
  std::vector<uint8_t> bytes;
  append_varint(bytes, known_version);
  append_varint(bytes, moves.size());
  for (const MovedOperators& moved : moves) {
    if (moved.old_graph.index() >= old->size()) return std::nullopt;
    const auto edges = follow((*old)[moved.old_graph.index()], moved);
    if (!edges) return std::nullopt;
    append_varint(bytes, edges->size());
    for (const auto [before, after] : *edges) {
      append_varint(bytes, size_t{2} * before);
      append_varint(bytes, size_t{2} * after);
    }
  }
  return bytes;
}

}  // namespace shaper
