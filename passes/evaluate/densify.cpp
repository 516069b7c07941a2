// A sparse tensor is a tree with a level for each axis, and one more for each axis that is cut into
// blocks. A dense level has all its children; a sparse one lists them, as the rows of a CSR matrix
// do. The buffer holds the leaves, in order.

#include <algorithm>
#include <numeric>

#include "passes/evaluate/kernels.h"

namespace shaper::kernels {
namespace {

using schema::DimensionMetadata;

/// A SparseIndexVector of any width.
class Numbers {
 public:
  Numbers() = default;
  explicit Numbers(Record vector)
      : field_(vector ? vector.type()->find("values") : nullptr),
        bytes_(vector ? vector.bytes(*field_) : Bytes{}) {}

  [[nodiscard]] size_t byte_count() const { return bytes_.size(); }
  /// Negative beyond the end.
  int64_t operator[](int64_t index) const {
    if (bytes_.empty() || index >= std::ssize(bytes_) / field_->size) return -1;
    return field_->read(&bytes_[static_cast<size_t>(index) * field_->size]);
  }

 private:
  const Field* field_ = nullptr;
  Bytes bytes_;
};

struct Level {
  bool is_dense = true;
  int64_t extent = 0;
  int64_t stride = 0;  ///< In elements of the dense tensor.
  Numbers segments;
  Numbers indices;
};

/// As the file has them: without strides, and with an extent only where it is dense.
std::vector<Level> stored_levels(Tensor sparse) {
  const Record sparsity = sparse.value().sparsity();
  std::vector<Level> levels;
  for (const Record level : sparsity.children(*sparsity.type()->find("dim_metadata"))) {
    levels.push_back(
        {.is_dense = level.as<DimensionMetadata>().format() == schema::DimensionType::DENSE,
         .extent = level.as<DimensionMetadata>().dense_size(),
         .segments = Numbers(level.child("array_segments")),
         .indices = Numbers(level.child("array_indices"))});
  }
  return levels;
}

std::optional<std::vector<Level>> levels_of(Tensor sparse) {
  const auto& sparsity = sparse.value().sparsity().as<schema::SparsityParameters>();
  const auto order = items(sparsity.traversal_order());
  const auto blocked_axes = items(sparsity.block_map());
  std::vector<Level> levels = stored_levels(sparse);
  const Dims dims = *sparse.shape();
  if (blocked_axes.size() > dims.size() || levels.size() != dims.size() + blocked_axes.size())
    return std::nullopt;
  std::vector<int32_t> axes(levels.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(order, axes)) return std::nullopt;
  const auto level_of = [&](size_t axis) -> Level& {
    return levels[static_cast<size_t>(std::ranges::find(order, axes[axis]) - order.begin())];
  };

  for (size_t axis = 0; axis < dims.size(); ++axis) {
    level_of(axis).extent = dims[axis].offset();
    level_of(axis).stride = product(part(dims, axis + 1)).offset();
  }
  for (size_t block = 0; block < blocked_axes.size(); ++block) {
    const auto axis = static_cast<size_t>(blocked_axes[block]);
    Level& inner = level_of(dims.size() + block);
    if (axis >= dims.size() || inner.extent <= 0 || level_of(axis).extent % inner.extent != 0)
      return std::nullopt;
    Level& outer = level_of(axis);
    inner.stride = outer.stride;
    outer.stride *= inner.extent;
    outer.extent /= inner.extent;
  }
  return levels;
}

struct Walk {
  Bytes stored;
  std::span<uint8_t> dense;
  size_t width;

  /// Copies the leaves under the `position`th node of a level, which starts at `offset`.
  [[nodiscard]] bool copy(std::span<const Level> levels, int64_t position, int64_t offset) const {
    if (levels.empty()) {
      const auto leaf = static_cast<size_t>(position);
      if (leaf >= stored.size() / width) return false;
      std::memcpy(&dense[static_cast<size_t>(offset) * width], &stored[leaf * width], width);
      return true;
    }
    const Level& level = levels.front();
    const int64_t begin = level.is_dense ? position * level.extent : level.segments[position];
    const int64_t end = level.is_dense ? begin + level.extent : level.segments[position + 1];
    if (begin < 0 || end < begin) return false;
    for (int64_t child = begin; child < end; ++child) {
      const int64_t index = level.is_dense ? child - begin : level.indices[child];
      if (index < 0 || index >= level.extent ||
          !copy(levels.subspan(1), child, offset + index * level.stride))
        return false;
    }
    return true;
  }
};

}  // namespace

size_t index_size(Tensor sparse) {
  size_t size = 0;
  for (const Level& level : stored_levels(sparse))
    size += sizeof level + level.segments.byte_count() + level.indices.byte_count();
  return size;
}

bool densify(Tensor sparse, std::span<uint8_t> dense) {
  if (dense.empty()) return true;
  const auto levels = levels_of(sparse);
  const Walk walk{.stored = sparse.data(), .dense = dense, .width = byte_width(sparse.type())};
  return levels && walk.width > 0 && walk.copy(*levels, 0, 0);
}

}  // namespace shaper::kernels
