#include "passes/resize/constants/block.h"

#include <numeric>

#include "ir/tensor/quantization.h"
#include "passes/evaluate/real_encoding.h"

namespace shaper::resize::tables {
namespace {

/// Where the elements of a corner of the block lie.
Counts corner_offsets(const Block& block, const Counts& corner) {
  Counts offsets;
  Counts index(corner.size());
  for (bool more = true; more; more = advance(index, corner))
    offsets.push_back(broadcast_offset(index, block.counts));
  return offsets;
}

}  // namespace

bool Axis::operator==(const Axis& other) const = default;

Counts old_counts(const Axes& axes) {
  Counts counts;
  for (const Axis& axis : axes) counts.push_back(axis.old);
  return counts;
}

Dims dims_of_counts(const Counts& counts) {
  Dims dims;
  for (const size_t count : counts) dims.push_back(static_cast<int64_t>(count));
  return dims;
}

Dims new_dims(const Axes& axes, const Dims& sizes) {
  Dims dims;
  for (const Axis& axis : axes) dims.push_back(sizes[axis.size]);
  return dims;
}

size_t count_of(std::span<const size_t> counts) {
  return std::accumulate(counts.begin(), counts.end(), size_t{1}, std::multiplies{});
}

bool advance(Counts& index, const Counts& counts) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < counts[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

size_t broadcast_offset(const Counts& index, const Counts& counts) {
  size_t offset = 0;
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    if (counts[axis] > 1) offset = offset * counts[axis] + index[axis];
  }
  return offset;
}

Counts Block::varying_axes() const {
  Counts varying;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].changes && counts[axis] > 1) varying.push_back(axis);
  }
  return varying;
}

bool Block::repeats_along(size_t axis) const {
  const size_t step = stride(axis);
  const size_t run = step * counts[axis];
  for (size_t start = 0; start < values.size(); start += run) {
    const auto all = std::span(values).subspan(start, run);
    if (!std::ranges::equal(all.subspan(step), all.first(run - step), is_same)) return false;
  }
  return true;
}

Block Block::section(size_t axis, size_t begin, size_t count) const {
  Block result{.axes = axes, .counts = counts, .precision = precision, .is_boolean = is_boolean};
  result.counts[axis] = count;
  const size_t step = stride(axis);
  for (size_t start = begin * step; start < values.size(); start += step * counts[axis]) {
    const auto run = std::span(values).subspan(start, count * step);
    result.values.insert(result.values.end(), run.begin(), run.end());
  }
  return result;
}

std::optional<Block> block_of(Tensor constant) {
  auto values = constant.is_plain_constant() ? kernels::numbers_in(constant) : std::nullopt;
  if (!values || values->empty()) return std::nullopt;
  Block block{.values = std::move(*values),
              .precision = precision_of(constant),
              .is_boolean = constant.type() == TensorType::BOOL};
  for (const Dim size : constant.dims())
    block.axes.push_back({.old = static_cast<size_t>(size.offset())});
  block.counts = old_counts(block.axes);
  return block;
}

Lines::Lines(const Block& block, const Counts& along) : block_(block), counts_(block.counts) {
  Counts line(counts_.size(), 1);
  for (const size_t axis : along) std::swap(line[axis], counts_[axis]);
  starts_ = corner_offsets(block, counts_);
  offsets_ = corner_offsets(block, line);
}

std::vector<double> Lines::operator[](size_t line) const {
  std::vector<double> values;
  values.reserve(offsets_.size());
  for (const size_t offset : offsets_) values.push_back(block_.values[starts_[line] + offset]);
  return values;
}

Precision precision_of(Tensor table) {
  if (table.type() == TensorType::FLOAT16) return {.relative = 0x1p-10};
  if (table.type() == TensorType::BFLOAT16) return {.relative = 0x1p-7};
  if (!integer_range(table.type())) return {.relative = single_rounding};
  const auto scales = Quantization(table.value()).scales();
  return scales.empty() ? Precision{}
                        : Precision{.relative = single_rounding, .step = std::ranges::max(scales)};
}

}  // namespace shaper::resize::tables
