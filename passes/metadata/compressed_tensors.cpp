#include "passes/metadata/compressed_tensors.h"

#include "passes/metadata/entries.h"

namespace shaper {

CompressedTensors::CompressedTensors(Module& module) : module_(module) {
  auto compression = read_compression(module);
  if (!compression) {
    fail("cannot rewrite the model: its metadata {} is damaged, or of an unknown version",
         quote(compression_metadata));
  }
  old_ = std::move(*compression);
  // Lists beyond the last subgraph are empty.
  old_.resize(std::min(old_.size(), module.graphs.size()));
}

void CompressedTensors::keep_tables(Tensors tensors, Renumbering<BufferId>& buffers) const {
  for (size_t graph = 0; graph < old_.size(); ++graph) {
    for (const CompressedTensor& entry : old_[graph]) {
      if (tensors[graph](entry.tensor)) buffers.keep(entry.values);
    }
  }
}

void CompressedTensors::renumber(const Renumbering<GraphId>& graphs, Tensors tensors,
                                 const Renumbering<BufferId>& buffers,
                                 const Listener& listener) const {
  Compression now;
  for (const GraphId graph : GraphId::first(old_.size())) {
    for (const CompressedTensor& entry : old_[graph.index()]) {
      const ValueId tensor = tensors[graph.index()](entry.tensor);
      if (!tensor) continue;
      const size_t place = graphs(graph).index();
      now.resize(std::max(now.size(), place + 1));
      now[place].push_back(
          {.tensor = tensor, .values = buffers(entry.values), .index_bits = entry.index_bits});
    }
  }
  if (now == old_) return;
  if (!now.empty())
    return set_metadata(module_, compression_metadata, encode(module_.storage, now));
  drop_metadata(module_, compression_metadata);
  listener.warn(fmt::format("dropped the metadata {}: no compressed tensor is left",
                            quote(compression_metadata)));
}

}  // namespace shaper
