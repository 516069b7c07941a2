#pragma once

#include <span>

#include "ir/support/diagnostics.h"
#include "ir/tensor/compression.h"
#include "passes/metadata/renumbering.h"

namespace shaper {

/// Takes TFLite Micro's list of compressed tensors through a renumbering.
class CompressedTensors {
 public:
  /// One for each subgraph.
  using Tensors = std::span<const Renumbering<ValueId>>;

  /// Refuses a damaged list: without it, the weights would mean something else.
  explicit CompressedTensors(Module& module);

  /// Keeps the lookup tables of the tensors that stay.
  void keep_tables(Tensors tensors, Renumbering<BufferId>& buffers) const;
  /// Call once the module has its new numbers.
  void renumber(const Renumbering<GraphId>& graphs, Tensors tensors,
                const Renumbering<BufferId>& buffers, const Listener& listener) const;

 private:
  Module& module_;
  Compression old_;
};

}  // namespace shaper
