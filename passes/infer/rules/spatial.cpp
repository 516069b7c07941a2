// Operators on images: convolutions, pools, resizing, and moves between space, depth and batch.

#include <bit>
#include <cmath>

#include "passes/infer/algorithm.h"
#include "passes/infer/rules/common.h"
#include "passes/infer/rules/kernel_checks.h"
#include "passes/infer/shapes/window.h"
#include "passes/infer/values/evaluate.h"

namespace shaper {

using namespace ops;
using shapes::Window;

namespace {

template <class Options>
Window rows(const Options& options) {
  Window window{.padding = options.padding(), .stride = options.stride_h()};
  if constexpr (requires { options.dilation_h_factor(); })
    window.dilation = options.dilation_h_factor();
  return window;
}

template <class Options>
Window columns(const Options& options) {
  Window window{.padding = options.padding(), .stride = options.stride_w()};
  if constexpr (requires { options.dilation_w_factor(); })
    window.dilation = options.dilation_w_factor();
  return window;
}

Window planes(const schema::Conv3DOptions& options) {
  return {.padding = options.padding(),
          .stride = options.stride_d(),
          .dilation = options.dilation_d_factor()};
}

void check_convolution_operands(Operation& op, size_t input, size_t filter) {
  check_not_empty(op, input, 1);
  check_not_empty(op, filter);
}

/// A transposed convolution's input must be what the convolution would make of its output.
void check_transposed(Operation& op, const Window& window, Dim input, Dim filter, Dim output) {
  // Recipes for luci leave the options out.
  if (!proven(at_least(min(window.stride, window.dilation), 1))) return;
  const Dim span = std::get<schema::Padding>(window.padding) == schema::Padding::SAME
                       ? output
                       : output - (filter - 1) * window.dilation;
  check_size(op, equal(input, ceil_div(span, window.stride)),
             "the input's size must be the one that the output shape implies");
}

/// The block sizes of SPACE_TO_BATCH_ND and its inverse, for the axes after the batch.
std::optional<Dims> block_sizes(Operation& op, size_t slot) {
  auto block = op.integers(slot);
  const Shape& input = op.shape(0);
  if (!block || !input) return std::nullopt;
  if (block->size() >= input->size())
    fail<Contradiction>("the block has more axes than the input has after its batch");
  check_known_size(op, equal(std::ssize(*block), std::ssize(*input) - 2),
                   "the block must have a size for each spatial axis");
  for (const Dim size : *block) op.require(at_least(size, 1), "a block size must be positive");
  return block;
}

/// The places are worked out in floats, as LiteRT does.
void nearest_elements(Operation& op, const Dims& size) {
  const View x = op.view(0);
  const auto& options = op.node().options.as<schema::ResizeNearestNeighborOptions>();
  const auto nearest = [&](int64_t place, int64_t from, int64_t to) {
    const int64_t corner = options.align_corners() && to > 1 ? 1 : 0;
    const float scale = static_cast<float>(from - corner) / static_cast<float>(to - corner);
    const float exact =
        (static_cast<float>(place) + (options.half_pixel_centers() ? 0.5F : 0.0F)) * scale;
    return std::min(
        static_cast<int64_t>(options.align_corners() ? std::round(exact) : std::floor(exact)),
        from - 1);
  };
  op.elements([&](const Index& i) {
    return x[{i[0], nearest(i[1], x.sizes()[1], size[0].offset()),
              nearest(i[2], x.sizes()[2], size[1].offset()), i[3]}];
  });
}

}  // namespace

void Algorithm::visit(Op<CONV_2D>& op) {
  const auto [n, h, w, channels] = op.dims<4>(op.input);
  const auto [filters, kh, kw, group_channels] = op.dims<4>(op.filter);
  op.require(divides(group_channels, channels),
             "the input channels must be a multiple of the filter's");
  check_convolution_operands(op, op.input, op.filter);
  if (const Dim groups = floor_div(channels, group_channels); proven(at_least(groups, 1)))
    check_size(op, divides(groups, filters), "each group must have equally many filters");
  require_bias(op, op.bias, filters);
  op.result({{n, rows(op.options()).positions(op, h, kh),
              columns(op.options()).positions(op, w, kw), filters}},
            op.computed_type(op.input));
}

void Algorithm::visit(Op<DEPTHWISE_CONV_2D>& op) {
  const auto [n, h, w, channels] = op.dims<4>(op.input);
  const auto [one, kh, kw, filters] = op.dims<4>(op.filter);
  op.require(divides(channels, filters), "each input channel must have equally many filters");
  check_convolution_operands(op, op.input, op.filter);
  check_size(op, equal(one, 1), "the filter's first axis must have size 1");
  require_bias(op, op.bias, filters);
  op.result({{n, rows(op.options()).positions(op, h, kh),
              columns(op.options()).positions(op, w, kw), filters}},
            op.computed_type(op.input));
}

void Algorithm::visit(Op<CONV_3D>& op) {
  const auto [n, d, h, w, channels] = op.dims<5>(op.input);
  const auto [kd, kh, kw, filter_channels, filters] = op.dims<5>(op.filter);
  check_convolution_operands(op, op.input, op.filter);
  op.same(channels, filter_channels, "the input's channels must be the filter's");
  require_bias(op, op.bias, filters);
  op.result({{n, planes(op.options()).positions(op, d, kd), rows(op.options()).positions(op, h, kh),
              columns(op.options()).positions(op, w, kw), filters}},
            op.computed_type(op.input));
}

void Algorithm::visit(Op<TRANSPOSE_CONV>& op) {
  const auto [n, h, w, channels] = op.dims<4>(op.input);
  const auto [filters, kh, kw, filter_channels] = op.dims<4>(op.filter);
  op.same(channels, filter_channels, "the input's channels must be the filter's");
  require_bias(op, op.bias, filters);
  Dims dims = op.integers(op.output_shape, 4);
  dims[0] = op.same(n, dims[0], "the input's batch must be that of the output shape");
  dims[3] = op.same(filters, dims[3], "the filter count must be that of the output shape");
  check_convolution_operands(op, op.input, op.filter);
  check_transposed(op, rows(op.options()), h, kh, dims[1]);
  check_transposed(op, columns(op.options()), w, kw, dims[2]);
  op.result(dims, op.computed_type(op.input));
}

void Algorithm::visit(Op<CONV_3D_TRANSPOSE>& op) {
  const auto [n, d, h, w, channels] = op.dims<5>(op.input);
  const auto [kd, kh, kw, filters, filter_channels] = op.dims<5>(op.filter);
  op.same(channels, filter_channels, "the input's channels must be the filter's");
  require_bias(op, op.bias, filters);
  Dims dims = op.integers(op.output_shape, 5);
  dims[0] = op.same(n, dims[0], "the input's batch must be that of the output shape");
  dims[4] = op.same(filters, dims[4], "the filter count must be that of the output shape");
  check_transposed(op, planes(op.options()), d, kd, dims[1]);
  check_transposed(op, rows(op.options()), h, kh, dims[2]);
  check_transposed(op, columns(op.options()), w, kw, dims[3]);
  op.result(dims, op.computed_type(op.input));
}

void Algorithm::visit(Op<Pool>& op) {
  const auto [n, h, w, channels] = op.dims<4>(op.input);
  const auto& options = op.options();
  op.result({{n, rows(options).positions(op, h, options.filter_height()),
              columns(options).positions(op, w, options.filter_width()), channels}},
            op.computed_type(op.input));
}

void Algorithm::visit(Op<Resize>& op) {
  const auto [n, h, w, channels] = op.dims<4>(op.input);
  const Dims size = op.integers(op.size, 2);
  if (op.code() == OpCode::RESIZE_BILINEAR)
    check_known_size(op, at_least(min(size[0], size[1]), 1), "the new size must be positive");
  op.result({{n, size[0], size[1], channels}}, op.computed_type(op.input));
  if (op.may_round() && op.code() == OpCode::RESIZE_NEAREST_NEIGHBOR) nearest_elements(op, size);
}

void Algorithm::visit(Op<SPACE_TO_DEPTH>& op) {
  const auto [n, h, w, channels] = op.dims<4>(op.input);
  const Dim block = op.options().block_size();
  op.require(at_least(block, 1), "the block size must be positive");
  op.require(divides(block, h), "the height must be a multiple of the block size");
  op.require(divides(block, w), "the width must be a multiple of the block size");
  op.result({{n, floor_div(h, block), floor_div(w, block), channels * block * block}},
            op.type(op.input));
  const View x = op.view(op.input);
  if (!x) return;
  const int64_t side = block.offset();
  op.elements([&](const Index& i) {
    const int64_t cell = i[3] / x.sizes()[3];
    return x[{i[0], i[1] * side + cell / side, i[2] * side + cell % side, i[3] % x.sizes()[3]}];
  });
}

void Algorithm::visit(Op<DEPTH_TO_SPACE>& op) {
  const auto [n, h, w, channels] = op.dims<4>(op.input);
  const Dim block = op.options().block_size();
  op.require(at_least(block, 1), "the block size must be positive");
  op.require(divides(block * block, channels),
             "the channels must be a multiple of the squared block size");
  op.result({{n, h * block, w * block, floor_div(channels, block * block)}}, op.type(op.input));
  const View x = op.view(op.input);
  if (!x) return;
  const int64_t side = block.offset();
  op.elements([&](const Index& i) {
    const int64_t cell = i[1] % side * side + i[2] % side;
    return x[{i[0], i[1] / side, i[2] / side, cell * (x.sizes()[3] / (side * side)) + i[3]}];
  });
}

void Algorithm::visit(Op<SPACE_TO_BATCH_ND>& op) {
  const auto block = block_sizes(op, op.block);
  if (!block) return op.result(same_rank(op.shape(op.input)), op.type(op.input));
  Dims dims = *op.shape(op.input);
  const Dims paddings = op.integers(op.paddings, 2 * block->size());
  dims[0] = dims[0] * product(*block);
  for (size_t i = 0; i < block->size(); ++i) {
    const Dim padded = dims[i + 1] + paddings[2 * i] + paddings[2 * i + 1];
    op.require(divides((*block)[i], padded), "a padded axis must be a multiple of the block size");
    dims[i + 1] = floor_div(padded, (*block)[i]);
  }
  op.result(dims, op.type(op.input));
  const View x = op.view(op.input);
  if (!x || !to_numbers(*block + paddings)) return;
  op.elements([&](Index i) {
    int64_t cell = i[0] / x.sizes()[0];
    i[0] %= x.sizes()[0];
    for (size_t axis = block->size(); axis > 0; --axis) {
      const int64_t side = (*block)[axis - 1].offset();
      i[axis] = i[axis] * side + cell % side - paddings[2 * (axis - 1)].offset();
      if (i[axis] < 0 || i[axis] >= x.sizes()[axis]) return values::whole(op.type(op.input), 0);
      cell /= side;
    }
    return x[i];
  });
}

void Algorithm::visit(Op<BATCH_TO_SPACE_ND>& op) {
  const auto block = block_sizes(op, op.block);
  if (!block) return op.result(same_rank(op.shape(op.input)), op.type(op.input));
  Dims dims = *op.shape(op.input);
  const Dims crops = op.integers(op.crops, 2 * block->size());
  for (const Dim crop : crops)
    check_known_size(op, at_least(crop, 0), "a crop must not be negative");
  op.require(divides(product(*block), dims[0]),
             "the batch must be a multiple of the product of the block sizes");
  dims[0] = floor_div(dims[0], product(*block));
  for (size_t i = 0; i < block->size(); ++i)
    dims[i + 1] = dims[i + 1] * (*block)[i] - crops[2 * i] - crops[2 * i + 1];
  op.result(dims, op.type(op.input));
  const View x = op.view(op.input);
  if (!x || !to_numbers(*block + crops)) return;
  op.elements([&](Index i) {
    int64_t cell = 0;
    for (size_t axis = 1; axis <= block->size(); ++axis) {
      const int64_t side = (*block)[axis - 1].offset();
      const int64_t place = i[axis] + crops[2 * (axis - 1)].offset();
      cell = cell * side + place % side;
      i[axis] = place / side;
    }
    i[0] += cell * dims[0].offset();
    return x[i];
  });
}

void Algorithm::visit(Op<RFFT2D>& op) {
  const Dims lengths = op.integers(op.lengths, 2);
  for (const Dim length : lengths) {
    if (!length.is_number() || length.offset() < 0) continue;
    const auto power = std::bit_floor(static_cast<uint64_t>(length.offset()));
    check_known_size(op, equal(length, std::max<int64_t>(static_cast<int64_t>(power), 1)),
                     "a length must be a power of two");
  }
  Shape shape = op.shape(op.input);
  if (shape && shape->size() < 2) fail<Contradiction>("its input must have rank 2 or more");
  if (shape)
    shape = part(*shape, 0, shape->size() - 2) + Dims{lengths[0], floor_div(lengths[1], 2) + 1};
  op.result(shape, op.type(op.input) == TensorType::FLOAT64 ? TensorType::COMPLEX128
                                                            : TensorType::COMPLEX64);
}

}  // namespace shaper
