// The StableHLO operators that have no TFLite twin, after the StableHLO specification.

#include <algorithm>

#include "passes/infer/algorithm.h"
#include "passes/infer/rule.h"
#include "passes/infer/rules/calls.h"
#include "passes/infer/rules/kernel_checks.h"
#include "passes/infer/shapes/axes.h"
#include "passes/infer/shapes/reshape.h"
#include "passes/infer/shapes/window.h"

namespace shaper {

using namespace ops;
using shapes::axes_of;
using shapes::axis_of;

namespace {

using Numbers = flatbuffers::Vector<int64_t>;

/// An option with `count` entries. With `usual`, it may be absent.
std::vector<int64_t> option(const Numbers* given, size_t count, std::string_view name,
                            std::optional<int64_t> usual = {}) {
  std::vector<int64_t> numbers = items(given);
  if (numbers.empty() && usual) numbers.assign(count, *usual);
  if (numbers.size() != count)
    fail<Contradiction>("its option {} must have {}, not {}", name, counted(count, "element"),
                        numbers.size());
  return numbers;
}

Dims without(const Dims& dims, const std::vector<int64_t>& axes) {
  return shapes::reduce(dims, axes_of(axes, dims.size()), false);
}

/// A region combines single elements. Files give those as scalars or as vectors of one.
void note_region(Operation& op) {
  const GraphId region = op.node().callees()[0];
  const Graph& graph = op.rule().module()[region];
  Facts elements;
  for (const ValueId input : graph.inputs()) {
    elements.push_back({.shape = graph[input].stored.shape().value_or(Dims{}),
                        .type = graph[input].stored_type,
                        .visited = true});
  }
  note_call(op, region, elements);
}

/// For the operators that make a result of each of their first operands.
void each_result(Operation& op, const std::function<Dims(const Dims&)>& shape_from) {
  for (size_t i = 0; i < op.result_count(); ++i) {
    if (i > 0 && op.shape(0)) check_shape(op, i, *op.shape(0));
    op.result(i, op.shape(i) ? Shape(shape_from(*op.shape(i))) : unranked,
              op.stored_type(op.type(i), i));
  }
  note_region(op);
}

/// Outside their window axes, the updates have the sizes of the list of indices.
void check_stablehlo_scatter(Op<STABLEHLO_SCATTER>& op) {
  const size_t indices_slot = op.result_count();
  const Shape& indices = op.shape(indices_slot);
  const Shape& updates = op.shape(indices_slot + 1);
  const Shape& input = op.shape(0);
  if (!indices || !updates || !input) return;
  const int64_t index_axis = op.options().index_vector_dim();
  const Dims places =
      index_axis == std::ssize(*indices) ? *indices : without(*indices, {index_axis});
  const auto window_axes = items(op.options().update_window_dims());
  const Dims listed = without(*updates, window_axes);
  for (size_t i = 0; i < std::min(places.size(), listed.size()); ++i)
    check_size(op, equal(listed[i], places[i]), "each index must have an update");
  const Dims room = without(*input, items(op.options().inserted_window_dims()));
  for (size_t i = 0; i < std::min(room.size(), window_axes.size()); ++i) {
    check_size(op, at_most(op.dim(indices_slot + 1, window_axes[i]), room[i]),
               "an update must fit the input");
  }
}

struct Windows {
  std::vector<int64_t> strides;
  std::vector<int64_t> padding;
  std::vector<int64_t> input_dilations;
  std::vector<int64_t> dilations;

  Windows(size_t count, const Numbers* given_strides, const Numbers* given_padding,
          const Numbers* given_input_dilations, const Numbers* given_dilations)
      : strides(option(given_strides, count, "window_strides", 1)),
        padding(option(given_padding, 2 * count, "padding", 0)),
        input_dilations(option(given_input_dilations, count, "for the input's dilation", 1)),
        dilations(option(given_dilations, count, "for the window's dilation", 1)) {}

  Dim positions(Needs& needs, size_t i, Dim size, Dim filter) const {
    const shapes::Window window{
        .padding = shapes::ExplicitPadding{padding[2 * i], padding[2 * i + 1]},
        .stride = strides[i],
        .dilation = dilations[i]};
    return window.positions(needs, shapes::dilated(size, input_dilations[i]), filter);
  }
};

}  // namespace

void Algorithm::visit(Op<Declared>& op) {
  const size_t last = op.result_count() - 1;
  Shape declared = op.stored_shape(last).shape();
  if (!declared && op.stored_shape(last).is_ambiguous()) declared = Dims{};
  if (op.code() == OpCode::STABLEHLO_IOTA)
    return op.result(declared, op.stored_type(TensorType::INT32));
  if (op.code() == OpCode::STABLEHLO_RNG_BIT_GENERATOR) {
    const Dim words = element_count(op.shape(op.input));
    const bool is_threefry =
        op.node().options.as<schema::StablehloRngBitGeneratorOptions>().algorithm() ==
        schema::RngAlgorithm::THREEFRY;
    check_known_size(op, at_least(words, 2), "its state is too short");
    check_known_size(op, at_most(words, is_threefry ? 2 : 3), "its state is too long");
    op.result(0, op.shape(op.input), op.type(op.input));
    return op.result(1, declared, op.stored_type(TensorType::UINT32, 1));
  }
  if (declared && op.code() == OpCode::STABLEHLO_RESHAPE) {
    declared = shapes::reshape(op, op.shape(op.input), *declared);
  } else if (const Shape& input = op.shape(op.input); declared && input) {
    const auto& options = op.node().options.as<schema::StablehloBroadcastInDimOptions>();
    const auto axes = option(options.broadcast_dimensions(), input->size(), "broadcast_dimensions");
    for (size_t i = 0; i < axes.size(); ++i) {
      op.require(stretches_to((*input)[i], (*declared)[axis_of(axes[i], declared->size())]),
                 "only a dimension of 1 can be broadcast");
    }
  }
  op.result(declared, op.type(op.input));
}

void Algorithm::visit(Op<STABLEHLO_TRANSPOSE>& op) {
  const auto permutation = items(op.options().permutation());
  op.result(shapes::transpose(op.dims(op.input, permutation.size()), permutation),
            op.type(op.input));
}

void Algorithm::visit(Op<STABLEHLO_SLICE>& op) {
  const auto starts = items(op.options().start_indices());
  const auto limits = option(op.options().limit_indices(), starts.size(), "limit_indices");
  const auto strides = option(op.options().strides(), starts.size(), "strides", 1);
  Dims dims = op.dims(op.input, starts.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    op.require(at_least(strides[axis], 1), "a stride must be positive");
    op.require(at_most(limits[axis], dims[axis]), "the slice must end inside the input");
    dims[axis] = ceil_div(Dim(limits[axis]) - starts[axis], strides[axis]);
  }
  op.result(dims, op.type(op.input));
}

void Algorithm::visit(Op<STABLEHLO_DYNAMIC_SLICE>& op) {
  const Dims sizes = to_dims(items(op.options().slice_sizes()));
  const Dims input = op.dims(op.input, sizes.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    op.require(at_most(sizes[axis], input[axis]), "the slice must fit the input");
  op.result(sizes, op.type(op.input));
}

void Algorithm::visit(Op<STABLEHLO_PAD>& op) {
  const auto low = items(op.options().edge_padding_low());
  const auto high = option(op.options().edge_padding_high(), low.size(), "edge_padding_high");
  const auto interior = option(op.options().interior_padding(), low.size(), "interior_padding", 0);
  check_element_count(op, op.fill, 1);
  Dims dims = op.dims(op.input, low.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    dims[axis] = shapes::dilated(dims[axis], Dim(interior[axis]) + 1) + low[axis] + high[axis];
  }
  op.result(dims, op.type(op.input));
}

void Algorithm::visit(Op<STABLEHLO_GATHER>& op) {
  const Shape& indices = op.shape(op.indices);
  if (!indices) return op.result(unranked, op.type(op.input));
  const auto& options = op.options();
  const int64_t index_axis = options.index_vector_dim();
  const Dims batch =
      index_axis == std::ssize(*indices) ? *indices : without(*indices, {index_axis});
  const Dims slice_sizes = to_dims(items(options.slice_sizes()));
  const Dims input = op.dims(op.input, slice_sizes.size());
  for (size_t axis = 0; axis < input.size(); ++axis)
    check_size(op, at_most(slice_sizes[axis], input[axis]), "a slice must fit the input");
  const Dims offsets = without(slice_sizes, items(options.collapsed_slice_dims()));
  const size_t rank = batch.size() + offsets.size();
  const auto is_offset =
      axes_of(option(options.offset_dims(), offsets.size(), "offset_dims"), rank);
  op.same(static_cast<int64_t>(is_offset.count()), std::ssize(offsets),
          "offset_dims must name each axis once");
  Dims dims;
  for (size_t from_batch = 0, from_offsets = 0; dims.size() < rank;) {
    dims.push_back(is_offset[dims.size()] ? offsets[from_offsets++] : batch[from_batch++]);
  }
  op.result(dims, op.type(op.input));
}

void Algorithm::visit(Op<STABLEHLO_DOT_GENERAL>& op) {
  const TensorType type = op.stored_type(op.type(op.left));
  const Shape& left = op.shape(op.left);
  const Shape& right = op.shape(op.right);
  if (!left || !right) return op.result(unranked, type);
  std::vector<int64_t> left_paired;
  std::vector<int64_t> right_paired;
  const auto pair_up = [&](const Numbers* left_option, const Numbers* right_option) {
    const auto left_axes = items(left_option);
    const auto right_axes = option(right_option, left_axes.size(), "for the right operand's axes");
    Dims sizes;
    for (size_t i = 0; i < left_axes.size(); ++i) {
      sizes.push_back(op.same(op.dim(op.left, left_axes[i]), op.dim(op.right, right_axes[i]),
                              "paired dimensions must match"));
      left_paired.push_back(left_axes[i]);
      right_paired.push_back(right_axes[i]);
    }
    return sizes;
  };
  const Dims batch =
      pair_up(op.options().lhs_batching_dimensions(), op.options().rhs_batching_dimensions());
  pair_up(op.options().lhs_contracting_dimensions(), op.options().rhs_contracting_dimensions());
  op.result(batch + without(*left, left_paired) + without(*right, right_paired), type);
}

void Algorithm::visit(Op<STABLEHLO_CONVOLUTION>& op) {
  const auto& options = op.options();
  const auto input_axes = items(options.input_spatial_dimensions());
  const size_t count = input_axes.size();
  const auto filter_axes =
      option(options.kernel_spatial_dimensions(), count, "kernel_spatial_dimensions");
  const auto result_axes =
      option(options.output_spatial_dimensions(), count, "output_spatial_dimensions");
  const Windows windows(count, options.window_strides(), options.padding(), options.lhs_dilation(),
                        options.rhs_dilation());
  check_size(op,
             equal(op.dim(op.input, options.input_feature_dimension()),
                   op.dim(op.filter, options.kernel_input_feature_dimension()) *
                       std::max<int64_t>(options.feature_group_count(), 1)),
             "the input's features must be those of the filter's groups");
  Dims dims = unknown_dims(count + 2);
  const auto set = [&](int64_t axis, Dim size) { dims[axis_of(axis, dims.size())] = size; };
  set(options.output_batch_dimension(),
      floor_div(op.dim(op.input, options.input_batch_dimension()),
                std::max<int64_t>(options.batch_group_count(), 1)));
  set(options.output_feature_dimension(),
      op.dim(op.filter, options.kernel_output_feature_dimension()));
  for (size_t i = 0; i < count; ++i) {
    set(result_axes[i], windows.positions(op, i, op.dim(op.input, input_axes[i]),
                                          op.dim(op.filter, filter_axes[i])));
  }
  op.result(dims, op.stored_type(op.type(op.input)));
}

void Algorithm::visit(Op<STABLEHLO_REDUCE>& op) {
  each_result(op,
              [&](const Dims& input) { return without(input, items(op.options().dimensions())); });
}

void Algorithm::visit(Op<STABLEHLO_REDUCE_WINDOW>& op) {
  const auto& options = op.options();
  each_result(op, [&](Dims dims) {
    const auto sizes = option(options.window_dimensions(), dims.size(), "window_dimensions");
    const Windows windows(dims.size(), options.window_strides(), options.padding(),
                          options.base_dilations(), options.window_dilations());
    for (size_t axis = 0; axis < dims.size(); ++axis)
      dims[axis] = windows.positions(op, axis, dims[axis], sizes[axis]);
    return dims;
  });
}

void Algorithm::visit(Op<STABLEHLO_SCATTER>& op) {
  check_stablehlo_scatter(op);
  each_result(op, std::identity{});
}

void Algorithm::visit(Op<STABLEHLO_SORT>& op) {
  if (op.shape(0)) axis_of(op.options().dimension(), op.shape(0)->size());
  each_result(op, std::identity{});
}

}  // namespace shaper
