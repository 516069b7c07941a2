#include "ir/tensor/compression.h"

#include <algorithm>

#include "ir/wire/foreign_flatbuffer.h"

namespace shaper {
namespace {

constexpr uint32_t known_version = 1;

// The fields of the root, of a subgraph, and of a tensor.
constexpr Slot version_slot = slot_of(0);
constexpr Slot subgraphs_slot = slot_of(1);
constexpr Slot tensors_slot = slot_of(0);
constexpr Slot tensor_slot = slot_of(0);
constexpr Slot values_slot = slot_of(1);
constexpr Slot index_bits_slot = slot_of(2);

bool fits(const Module& module, const Compression& compression) {
  for (size_t graph = 0; graph < compression.size(); ++graph) {
    const size_t tensors = graph < module.graphs.size() ? module.graphs[graph].values().size() : 0;
    for (const CompressedTensor& entry : compression[graph]) {
      if (entry.tensor.index() >= tensors || entry.values.index() >= module.buffers.size())
        return false;
    }
  }
  return true;
}

}  // namespace

std::optional<Compression> read_compression(const Module& module) {
  Compression compression;
  const Metadata* metadata = module.find_metadata(compression_metadata);
  if (metadata == nullptr) return compression;
  ForeignFlatbuffer file(module.data(metadata->buffer));
  const auto root = file.root();
  if (file.scalar(root, version_slot, known_version) > known_version) return std::nullopt;
  for (const auto subgraph : file.tables(root, subgraphs_slot)) {
    auto& entries = compression.emplace_back();
    for (const auto entry : file.tables(subgraph, tensors_slot)) {
      entries.push_back({.tensor = ValueId(file.scalar<uint32_t>(entry, tensor_slot)),
                         .values = BufferId(file.scalar<uint32_t>(entry, values_slot)),
                         .index_bits = file.scalar<uint8_t>(entry, index_bits_slot)});
    }
  }
  const bool is_alone =
      std::ranges::count(module.metadata, compression_metadata, &Metadata::name) == 1;
  if (file.is_damaged() || !is_alone || !fits(module, compression)) return std::nullopt;
  return compression;
}

Bytes encode(Storage& storage, const Compression& compression) {
  using Table = flatbuffers::Offset<void>;
  Builder builder;
  const auto holder = [&](Slot slot, const std::vector<Table>& tables) {
    // TFLite Micro refuses an empty list, but passes over an absent one.
    const auto list = tables.empty() ? Table() : builder.CreateVector(tables).Union();
    const Offset start = builder.StartTable();
    builder.AddOffset(slot, list);
    return Table(builder.EndTable(start));
  };
  std::vector<Table> subgraphs;
  for (const auto& entries : compression) {
    std::vector<Table> tensors;
    for (const CompressedTensor& entry : entries) {
      const Offset start = builder.StartTable();
      builder.AddElement<uint32_t>(tensor_slot, entry.tensor.index(), 0);
      builder.AddElement<uint32_t>(values_slot, entry.values.index(), 0);
      builder.AddElement<uint8_t>(index_bits_slot, entry.index_bits, 0);
      tensors.emplace_back(builder.EndTable(start));
    }
    subgraphs.push_back(holder(tensors_slot, tensors));
  }
  builder.Finish(holder(subgraphs_slot, subgraphs));
  return storage.keep(Bytes(builder.GetBufferPointer(), builder.GetSize()));
}

void mark_compressed_buffers(Module& module) {
  const Compression compression = read_compression(module).value_or(Compression{});
  for (const GraphId graph : GraphId::first(compression.size())) {
    for (const CompressedTensor& entry : compression[graph.index()]) {
      Buffer& buffer = module.buffers[module[graph][entry.tensor].buffer.index()];
      buffer.holds_indices = !buffer.data.empty();
    }
  }
}

bool is_compressed(const Module& module, const Value& value) {
  return module.buffers[value.buffer.index()].holds_indices || value.traits.compressed;
}

}  // namespace shaper
