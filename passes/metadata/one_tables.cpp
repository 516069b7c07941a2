// ONE's metadata about the operators of the first subgraph.

#include <algorithm>
#include <map>
#include <set>

#include "ir/handles.h"
#include "ir/wire/foreign_flatbuffer.h"
#include "passes/metadata/entries.h"
#include "passes/metadata/operator_indices.h"

namespace shaper {
namespace {

constexpr size_t word = sizeof(uint32_t);
/// Each operator of an inlined branch repeats the sources of its IF. The origin table may grow by
/// this many bytes for each operator.
constexpr size_t most_growth_per_operator = 1024;
constexpr Slot trainable_ops_slot = slot_of(10);

void append(std::vector<uint8_t>& bytes, size_t number) {
  bytes.resize(bytes.size() + word);
  store(&bytes[bytes.size() - word], static_cast<uint32_t>(number));
}

/// For each operator, the ids of its sources.
std::optional<std::map<uint32_t, Bytes>> read_origin_table(Bytes rest) {
  if (rest.size() < word) return std::nullopt;
  const auto count = load<uint32_t>(rest.data());
  std::map<uint32_t, Bytes> entries;
  for (rest = rest.subspan(word); rest.size() >= 2 * word;) {
    const auto index = load<uint32_t>(rest.data());
    const size_t size = word * load<uint32_t>(&rest[word]);
    rest = rest.subspan(2 * word);
    if (size > rest.size() || !entries.emplace(index, rest.first(size)).second) return std::nullopt;
    rest = rest.subspan(size);
  }
  if (!rest.empty() || entries.size() != count) return std::nullopt;
  return entries;
}

using SourceIds = std::set<uint32_t>;

/// For each old operator that something stands for: its sources, and those of all that it absorbed.
std::map<size_t, SourceIds> merged_sources(const std::map<uint32_t, Bytes>& table,
                                           const MovedOperators& main) {
  const size_t count = main.successors.size();
  std::vector<std::vector<uint32_t>> absorbed(count);
  for (uint32_t index = 0; index < count; ++index) {
    if (main.successors[index].empty() && main.absorbed_by[index])
      absorbed[main.absorbed_by[index].index()].push_back(index);
  }
  std::map<size_t, SourceIds> merged;
  for (uint32_t heir = 0; heir < count; ++heir) {
    if (main.successors[heir].empty()) continue;
    std::vector parts{heir};
    for (size_t next = 0; next < parts.size(); ++next) {
      const uint32_t part = parts[next];
      parts.insert(parts.end(), absorbed[part].begin(), absorbed[part].end());
      if (!table.contains(part)) continue;
      SourceIds& ids = merged[heir];
      for (Bytes rest = table.at(part); !rest.empty(); rest = rest.subspan(word))
        ids.insert(load<uint32_t>(rest.data()));
    }
  }
  return merged;
}

}  // namespace

void add_origin_tables(Module& module) {
  constexpr std::string_view sources_name = "ONE_source_table";
  if (module.find_metadata(sources_name) && module.find_metadata(origins_name)) return;
  const Graph& main = module[GraphId(0)];
  std::vector<uint8_t> sources;
  std::vector<uint8_t> origins;
  append(sources, main.nodes().size());
  append(origins, main.nodes().size());
  for (const NodeId node : main.node_ids()) {
    const std::string_view name = Operator(module, {GraphId(0), node}).result().value().name;
    append(sources, node.index());
    append(sources, name.size() + 1);
    sources.insert(sources.end(), name.begin(), name.end());
    sources.push_back(0);
    for (const size_t number : {size_t{node.index()}, size_t{1}, size_t{node.index()}})
      append(origins, number);
  }
  set_metadata(module, sources_name, module.storage.keep(bytes_of(sources)));
  set_metadata(module, origins_name, module.storage.keep(bytes_of(origins)));
}

// luci writes the entries of later subgraphs too, but reads only those of the first.
Remapped remap_origin_table(Bytes table, const MovedOperators& main) {
  const auto old = read_origin_table(table);
  if (!old) return std::nullopt;
  const std::map<size_t, SourceIds> merged = merged_sources(*old, main);
  std::map<uint32_t, const SourceIds*> entries;
  for (const auto& [index, sources] : merged) {
    for (const uint32_t successor : main.successors[index]) entries[successor] = &sources;
  }
  std::vector<uint8_t> bytes;
  append(bytes, entries.size());
  for (const auto& [index, sources] : entries) {
    append(bytes, index);
    append(bytes, sources->size());
    for (const uint32_t id : *sources) append(bytes, id);
    if (bytes.size() > table.size() + most_growth_per_operator * entries.size())
      return std::nullopt;
  }
  return bytes;
}

// The new list goes behind the rest, which so keeps even the fields that are unknown here.
Remapped remap_training(Bytes training, const MovedOperators& main, size_t& lost) {
  ForeignFlatbuffer file(training);
  const size_t reference = file.field(file.root(), trainable_ops_slot);
  const std::vector<int32_t> old = file.int32s(file.root(), trainable_ops_slot);
  const auto is_missing = [&](int32_t index) {
    return index < 0 || index >= std::ssize(main.successors);
  };
  if (file.is_damaged() || std::ranges::any_of(old, is_missing)) return std::nullopt;

  std::set<uint32_t> trainable;
  for (const size_t index : std::set<size_t>(old.begin(), old.end())) {
    trainable.insert(main.successors[index].begin(), main.successors[index].end());
    if (main.successors[index].empty()) ++lost;
  }
  std::vector<uint8_t> bytes(training.begin(), training.end());
  if (trainable == std::set<uint32_t>(old.begin(), old.end())) return bytes;
  bytes.resize(round_up(bytes.size(), word));
  store(&bytes[reference], static_cast<uint32_t>(bytes.size() - reference));
  append(bytes, trainable.size());
  for (const uint32_t index : trainable) append(bytes, index);
  return bytes;
}

}  // namespace shaper
