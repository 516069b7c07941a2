#pragma once

// Ways to read and rearrange stored constants.

#include <span>

#include "ir/handles.h"

namespace shaper::kernels {

/// Writes the elements of a plain constant of whole bytes, taken to have the sizes `dims`, so that
/// axis `i` of the result is its axis `permutation[i]`.
void transpose(Tensor constant, const Dims& dims, std::span<const size_t> permutation,
               std::span<uint8_t> result);

/// Whether it is a plain constant of FLOAT16, or of integers with a scale for all or along an axis.
bool can_dequantize(Tensor constant);
/// Writes its elements as FLOAT32.
void dequantize(Tensor constant, std::span<uint8_t> floats);
/// Likewise, as new data of the module.
Bytes dequantized(Module& module, Tensor constant);

/// A plain FLOAT32 constant times `factors`, as new data of the module; nothing unless all products
/// are finite. Each factor applies to `run` elements in a row, and the factors repeat.
std::optional<Bytes> scaled(Module& module, Tensor constant, std::vector<float> factors,
                            size_t run);

/// The bytes of the lists that say where a sparse constant's elements lie.
size_t index_size(Tensor sparse);
/// Spreads them over `dense`, which holds zeros. False if those lists are damaged.
bool densify(Tensor sparse, std::span<uint8_t> dense);

/// How a sparse constant is stored. `order` has the axes, and then those within the blocks.
struct SparseFormat {
  std::vector<int32_t> order;
  std::vector<bool> is_sparse;  ///< For each axis of the tensor.
  std::vector<int32_t> blocked_axes;
  std::vector<int32_t> block_sizes;
};

struct Sparsified {
  Record parameters;  ///< A SparsityParameters table.
  Bytes data;
};
/// For a plain constant of whole bytes, and a format that fits it.
Sparsified sparsify(Tensor dense, const SparseFormat& format, Storage& storage);

}  // namespace shaper::kernels
