// The axis maps of StableHLO operators. Their sizes and bounds lie in lists among their options,
// or only in their stored results, where no holder reaches. An axis that those state is fixed.

#include "passes/analysis/axes/mapper.h"
#include "passes/infer/shapes/axes.h"

namespace shaper::axes {
namespace {

using enum OpCode;
using Kind = Factor::Kind;
using OptionList = flatbuffers::Vector<int64_t>;

int64_t entry_or(const OptionList* list, size_t index, int64_t usual) {
  const std::vector<int64_t> entries = items(list);
  return index < entries.size() ? entries[index] : usual;
}

Axes axes_not_listed(const Axes& axes, const std::vector<int64_t>& listed) {
  const shapes::AxisSet gone = shapes::axes_of(listed, axes.size());
  Axes kept;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!gone[axis]) kept.push_back(axes[axis]);
  }
  return kept;
}

Axis& axis_at(Axes& axes, int64_t number) { return axes[shapes::axis_of(number, axes.size())]; }

/// For the operators that make a result of each of their first operands.
bool treat_all_as_first(Mapper& m) {
  for (size_t index = 1; index < m.map.results.size(); ++index) {
    m.map.operands[index] = m.map.operands[0];
    m.result(index) = m.result();
  }
  return true;
}

bool map_hlo_transpose(Mapper& m) {
  Axes& input = m.operand(Role::input) = m.fresh(m.dims(Role::input));
  for (const int64_t axis : items(m.op.options<schema::StablehloTransposeOptions>().permutation()))
    m.result().push_back(axis_at(input, axis));
  return true;
}

bool map_hlo_pad(Mapper& m) {
  const auto& options = m.op.options<schema::StablehloPadOptions>();
  m.pass_through([&](size_t axis) {
    return entry_or(options.edge_padding_low(), axis, 0) == 0 &&
           entry_or(options.edge_padding_high(), axis, 0) == 0 &&
           entry_or(options.interior_padding(), axis, 0) == 0;
  });
  return true;
}

bool map_hlo_reduce(Mapper& m) {
  const auto reduced = items(m.op.options<schema::StablehloReduceOptions>().dimensions());
  Axes& input = m.map.operands[0] = m.fresh(*m.op.operand(0).shape());
  for (const int64_t axis : reduced) m.mark(axis_at(input, axis), Kind::reduced);
  m.result() = axes_not_listed(input, reduced);
  return treat_all_as_first(m);
}

bool map_hlo_sort(Mapper& m) {
  m.result() = m.map.operands[0] = m.fresh(m.result_dims());
  m.mark(axis_at(m.result(), m.op.options<schema::StablehloSortOptions>().dimension()),
         Kind::coupled);
  return treat_all_as_first(m);
}

bool map_hlo_reduce_window(Mapper& m) {
  const auto& options = m.op.options<schema::StablehloReduceWindowOptions>();
  const auto taps = [&](size_t axis) { return entry_or(options.window_dimensions(), axis, 1); };
  const auto stride = [&](size_t axis) { return entry_or(options.window_strides(), axis, 1); };
  const auto is_dense = [&](size_t axis) {
    return entry_or(options.base_dilations(), axis, 1) == 1;
  };
  const auto padding = [&](size_t axis, size_t side) {
    return entry_or(options.padding(), 2 * axis + side, 0);
  };
  const auto is_unpadded = [&](size_t axis) {
    return padding(axis, 0) == 0 && padding(axis, 1) == 0;
  };
  const auto stays = [&](size_t axis) {
    return taps(axis) == 1 && stride(axis) == 1 && is_dense(axis) && is_unpadded(axis);
  };
  m.pass_through(stays);
  for (size_t axis = 0; axis < m.result().size(); ++axis) {
    const bool keeps_size =
        stride(axis) == 1 && (*m.op.operand(0).shape())[axis] == m.result_dims()[axis];
    if (stays(axis) || !is_dense(axis)) continue;
    shapes::Window window{.stride = stride(axis),
                          .dilation = entry_or(options.window_dilations(), axis, 1)};
    if (!is_unpadded(axis) && keeps_size) {
      window.padding = schema::Padding::SAME;
    } else if (!is_unpadded(axis)) {
      // Uneven amounts were worked out for this size.
      if (padding(axis, 0) != padding(axis, 1)) continue;
      window.padding = shapes::ExplicitPadding{padding(axis, 0), padding(axis, 1)};
    }
    m.slide(axis, window, taps(axis));
  }
  return treat_all_as_first(m);
}

bool map_hlo_dot(Mapper& m) {
  const auto& options = m.op.options<schema::StablehloDotGeneralOptions>();
  Axes& left = m.operand(Role::left) = m.fresh(m.dims(Role::left));
  Axes& right = m.operand(Role::right) = m.fresh(m.dims(Role::right));
  std::vector<int64_t> left_paired = items(options.lhs_batching_dimensions());
  std::vector<int64_t> right_paired = items(options.rhs_batching_dimensions());
  const size_t batches = left_paired.size();
  std::ranges::copy(items(options.lhs_contracting_dimensions()), std::back_inserter(left_paired));
  std::ranges::copy(items(options.rhs_contracting_dimensions()), std::back_inserter(right_paired));
  for (size_t i = 0; i < left_paired.size(); ++i) {
    const Axis& paired = axis_at(right, right_paired[i]) = axis_at(left, left_paired[i]);
    i < batches ? m.result().push_back(paired) : m.mark(paired, Kind::contracted);
  }
  m.result() =
      m.result() + axes_not_listed(left, left_paired) + axes_not_listed(right, right_paired);
  return true;
}

bool map_hlo_convolution(Mapper& m) {
  const auto& options = m.op.options<schema::StablehloConvolutionOptions>();
  if (options.batch_group_count() > 1) return false;
  Axes& input = m.operand(Role::input) = m.fresh(m.dims(Role::input), Kind::fixed);
  m.result() = m.fresh(m.result_dims(), Kind::fixed);
  m.mark(axis_at(m.result(), options.output_batch_dimension()) =
             axis_at(input, options.input_batch_dimension()),
         Kind::free);
  return true;
}

/// The axes of the indices are free, but for the one that holds each index.
bool map_hlo_gather(Mapper& m) {
  const auto& options = m.op.options<schema::StablehloGatherOptions>();
  Axes places = m.operand(Role::indices) = m.fresh(m.dims(Role::indices));
  if (options.index_vector_dim() != std::ssize(places)) {
    m.mark(axis_at(places, options.index_vector_dim()), Kind::fixed);
    places = axes_not_listed(places, {options.index_vector_dim()});
  }
  m.result() = m.fresh(m.result_dims(), Kind::fixed);
  const auto is_offset = shapes::axes_of(items(options.offset_dims()), m.result().size());
  size_t next = 0;
  for (size_t axis = 0; axis < m.result().size(); ++axis) {
    if (!is_offset[axis]) m.result()[axis] = places[next++];
  }
  return true;
}

/// A start is clamped, so along an axis that the update fills, it is 0.
bool map_hlo_update(Mapper& m) {
  const Dims& sizes = m.dims(Role::update);
  const auto is_filled = [&](size_t axis) { return sizes[axis] == m.result_dims()[axis]; };
  m.pass_through(is_filled);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    m.operand(Role::update)
        .push_back(is_filled(axis) ? m.result()[axis] : Axis{m.factor(sizes[axis], Kind::fixed)});
  }
  return true;
}

}  // namespace

bool describe_stablehlo(Mapper& m) {
  switch (m.op.code()) {
    case STABLEHLO_TRANSPOSE: return map_hlo_transpose(m);
    case STABLEHLO_CONCATENATE: return map_concatenation(m, "dimension");
    case STABLEHLO_PAD: return map_hlo_pad(m);
    case STABLEHLO_REDUCE: return map_hlo_reduce(m);
    case STABLEHLO_SORT: return map_hlo_sort(m);
    case STABLEHLO_REDUCE_WINDOW: return map_hlo_reduce_window(m);
    case STABLEHLO_DOT_GENERAL: return map_hlo_dot(m);
    case STABLEHLO_CONVOLUTION: return map_hlo_convolution(m);
    case STABLEHLO_GATHER: return map_hlo_gather(m);
    case STABLEHLO_DYNAMIC_UPDATE_SLICE: return map_hlo_update(m);
    default: return false;
  }
}

}  // namespace shaper::axes
