// The inverse of densify.cpp, which describes the levels.

#include <algorithm>

#include "passes/evaluate/kernels.h"

namespace shaper::kernels {
namespace {

struct NewLevel {
  bool is_sparse = false;
  int32_t extent = 0;
  size_t stride = 0;  ///< In bytes.
  std::vector<int32_t> segments{0};
  std::vector<int32_t> indices{};
};

std::vector<NewLevel> new_levels(Tensor dense, const SparseFormat& format) {
  const Dims dims = *dense.shape();
  std::vector<NewLevel> by_axis;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const auto elements = static_cast<size_t>(product(part(dims, axis + 1)).offset());
    by_axis.push_back({.is_sparse = format.is_sparse[axis],
                       .extent = static_cast<int32_t>(dims[axis].offset()),
                       .stride = elements * byte_width(dense.type())});
  }
  for (size_t block = 0; block < format.blocked_axes.size(); ++block) {
    NewLevel& outer = by_axis[static_cast<size_t>(format.blocked_axes[block])];
    const NewLevel inner{.extent = format.block_sizes[block], .stride = outer.stride};
    outer.extent /= inner.extent;
    outer.stride *= static_cast<size_t>(inner.extent);
    by_axis.push_back(inner);
  }
  std::vector<NewLevel> levels;
  for (const int32_t axis : format.order) levels.push_back(by_axis[static_cast<size_t>(axis)]);
  return levels;
}

struct Gatherer {
  size_t width;
  std::vector<uint8_t> kept{};

  [[nodiscard]] bool is_zero(std::span<const NewLevel> levels, const uint8_t* at) const {
    if (levels.empty()) return std::all_of(at, at + width, [](uint8_t byte) { return byte == 0; });
    for (int32_t i = 0; i < levels[0].extent; ++i, at += levels[0].stride) {
      if (!is_zero(levels.subspan(1), at)) return false;
    }
    return true;
  }

  void gather(std::span<NewLevel> levels, const uint8_t* at) {
    if (levels.empty()) {
      kept.insert(kept.end(), at, at + width);
      return;
    }
    NewLevel& level = levels[0];
    for (int32_t i = 0; i < level.extent; ++i, at += level.stride) {
      if (level.is_sparse && is_zero(levels.subspan(1), at)) continue;
      if (level.is_sparse) level.indices.push_back(i);
      gather(levels.subspan(1), at);
    }
    if (level.is_sparse) level.segments.push_back(static_cast<int32_t>(level.indices.size()));
  }
};

/// onert reads lists of 16 bits, so those are used where they do.
std::pair<schema::SparseIndexVector, flatbuffers::Offset<void>> index_list(
    Builder& builder, const std::vector<int32_t>& numbers) {
  if (std::ranges::any_of(numbers, [](int32_t x) { return x > UINT16_MAX; })) {
    return {schema::SparseIndexVector::Int32Vector,
            schema::CreateInt32VectorDirect(builder, &numbers).Union()};
  }
  const std::vector<uint16_t> narrow(numbers.begin(), numbers.end());
  return {schema::SparseIndexVector::Uint16Vector,
          schema::CreateUint16VectorDirect(builder, &narrow).Union()};
}

flatbuffers::Offset<schema::DimensionMetadata> level_table(Builder& builder,
                                                           const NewLevel& level) {
  if (!level.is_sparse)
    return schema::CreateDimensionMetadata(builder, schema::DimensionType::DENSE, level.extent);
  const auto [segments_type, segments] = index_list(builder, level.segments);
  const auto [indices_type, indices] = index_list(builder, level.indices);
  return schema::CreateDimensionMetadata(builder, schema::DimensionType::SPARSE_CSR, 0,
                                         segments_type, segments, indices_type, indices);
}

}  // namespace

Sparsified sparsify(Tensor dense, const SparseFormat& format, Storage& storage) {
  std::vector<NewLevel> levels = new_levels(dense, format);
  Gatherer gatherer{.width = byte_width(dense.type())};
  gatherer.gather(levels, dense.data().data());
  const Record parameters = storage.record([&](Builder& builder) {
    std::vector<flatbuffers::Offset<schema::DimensionMetadata>> tables;
    for (const NewLevel& level : levels) tables.push_back(level_table(builder, level));
    return schema::CreateSparsityParametersDirect(builder, &format.order, &format.blocked_axes,
                                                  &tables);
  });
  return {.parameters = parameters, .data = storage.keep(bytes_of(gatherer.kept))};
}

}  // namespace shaper::kernels
