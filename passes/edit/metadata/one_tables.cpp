// ONE's metadata about the operators of the first subgraph.

#include <algorithm>
#include <map>
#include <set>

#include "ir/wire/foreign_flatbuffer.h"
#include "passes/edit/metadata/operator_indices.h"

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

}  // namespace

Remapped remap_origin_table(Bytes table, const MovedOperators& main) {
  const auto old = read_origin_table(table);
  if (!old) return std::nullopt;
  std::map<uint32_t, Bytes> entries;
  for (const auto& [index, sources] : *old) {
    // luci writes the entries of later subgraphs too, but reads only those of the first.
    if (index >= main.successors.size()) break;
    for (const uint32_t successor : main.successors[index]) entries[successor] = sources;
  }
  std::vector<uint8_t> bytes;
  append(bytes, entries.size());
  for (const auto& [index, sources] : entries) {
    append(bytes, index);
    append(bytes, sources.size() / word);
    bytes.insert(bytes.end(), sources.begin(), sources.end());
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
