#pragma once

// TFLite Micro's compression. A tensor that the metadata lists keeps its shape and type, but its
// buffer holds packed indices into a table of values, which no tensor refers to.

#include <optional>
#include <string_view>
#include <vector>

#include "ir/module.h"

namespace shaper {

inline constexpr std::string_view compression_metadata = "COMPRESSION_METADATA";

struct CompressedTensor {
  ValueId tensor;
  BufferId values;
  uint8_t index_bits = 0;

  friend bool operator==(const CompressedTensor&, const CompressedTensor&) = default;
};

/// A list for each subgraph. The last ones may lack theirs.
using Compression = std::vector<std::vector<CompressedTensor>>;

/// Empty without the metadata. Nothing if that is damaged, is of a later version, or names what the
/// module does not have.
std::optional<Compression> read_compression(const Module& module);
Bytes encode(Storage& storage, const Compression& compression);

/// Sets `Buffer::holds_indices` from the metadata.
void mark_compressed_buffers(Module& module);

/// Whether a tensor's buffer is compressed, in this way or in Circle's.
bool is_compressed(const Module& module, const Value& value);

}  // namespace shaper
