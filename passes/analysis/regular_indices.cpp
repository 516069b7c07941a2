#include "passes/analysis/regular_indices.h"

#include "passes/infer/shapes/axes.h"

namespace shaper {

std::optional<Progression> find_progression(std::span<const int64_t> positions,
                                            std::span<const int64_t> sizes) {
  if (positions.empty()) return std::nullopt;
  size_t run = positions.size();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const auto count = static_cast<size_t>(sizes[axis]);
    run /= count;
    if (count == 1 || positions[run] == positions[0]) continue;
    // Arithmetic on Dim gives unknown where it would overflow.
    const Dim step = Dim(positions[run]) - positions[0];
    for (size_t i = 0; i < positions.size(); ++i) {
      if (step * static_cast<int64_t>(i / run % count) + positions[0] != positions[i])
        return std::nullopt;
    }
    return Progression{.axis = axis, .first = positions[0], .step = step.offset()};
  }
  return std::nullopt;
}

std::optional<std::vector<int64_t>> known_positions(Operator op, size_t slot,
                                                    std::optional<size_t> column) {
  constexpr size_t most_indices = size_t{1} << 22;
  const Tensor indices = op.operand(slot);
  const Value& value = indices.value();
  const Contents contents =
      value.fact.contents ? value.fact.contents : read_constant(op.module(), value, most_indices);
  if (!contents) return std::nullopt;
  const auto step = static_cast<size_t>(column ? indices.shape()->back().offset() : 1);
  std::vector<int64_t> positions;
  for (size_t at = column.value_or(0); at < contents->size(); at += step) {
    if (!(*contents)[at].dim.is_number()) return std::nullopt;
    positions.push_back((*contents)[at].dim.offset());
  }
  return positions;
}

std::optional<AddressedAxes> addressed_axes(Operator gather) {
  const Shape input = gather[Role::input].shape();
  const Shape indices = gather[Role::indices].shape();
  const Record options = gather.node().options;
  if (!input || !is_static(indices) || !is_index_type(gather[Role::indices].type()) ||
      options.scalar("batch_dims") != 0 || (gather.is(OpCode::GATHER_ND) && indices->empty()))
    return std::nullopt;
  const AddressedAxes axes =
      gather.is(OpCode::GATHER)
          ? AddressedAxes{.first = shapes::axis_of(options.scalar("axis"), input->size()),
                          .count = 1}
          : AddressedAxes{.count = static_cast<size_t>(indices->back().offset())};
  const bool is_fixed =
      axes.count > 0 && is_static(part(*input, axes.first, axes.first + axes.count));
  return is_fixed ? std::optional(axes) : std::nullopt;
}

bool gathers_all_in_order(Operator gather) {
  const auto axes = addressed_axes(gather);
  if (!axes) return false;
  const Dims sizes = part(*gather[Role::input].shape(), axes->first, axes->first + axes->count);
  if (element_count(gather[Role::indices].shape()) != product(sizes) * std::ssize(sizes))
    return false;
  const auto positions = known_positions(gather, gather.slot(Role::indices));
  if (!positions) return false;
  for (size_t row = 0; row * sizes.size() < positions->size(); ++row) {
    auto rest = static_cast<int64_t>(row);
    for (size_t axis = sizes.size(); axis-- > 0; rest /= sizes[axis].offset()) {
      if ((*positions)[(row * sizes.size()) + axis] != rest % sizes[axis].offset()) return false;
    }
  }
  return true;
}

}  // namespace shaper
