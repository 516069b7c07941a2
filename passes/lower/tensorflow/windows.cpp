// TensorFlow operators that slide a window over FLOAT32 images or volumes, with channels last.

#include <algorithm>

#include "passes/evaluate/slide.h"
#include "passes/lower/forms.h"
#include "passes/lower/tensorflow/tensorflow.h"

namespace shaper::lower {
namespace {

using enum OpCode;
using schema::Padding;

/// The attributes of a window, with one number for each axis between the batch and the channels.
class WindowAttributes {
 public:
  WindowAttributes(Operator op, size_t rank) : attributes_(op.node()), rank_(rank) {
    require(op.operand(0).is_float() && op.operand(0).rank() == rank &&
                !attributes_.text("data_format").starts_with("NC"),
            "it does not work on FLOAT32 with the channels last");
  }

  [[nodiscard]] Padding padding() const {
    const std::string name = attributes_.text("padding");
    require(name == "SAME" || name == "VALID", "its padding is explicit");
    return name == "SAME" ? Padding::SAME : Padding::VALID;
  }

  /// All are 1 if it is optional and missing.
  [[nodiscard]] std::vector<int32_t> operator()(std::string_view name,
                                                bool is_optional = false) const {
    Numbers all = attributes_.integers(name);
    if (all.empty() && is_optional) all.assign(rank_, 1);
    const auto is_size = [](int64_t each) { return each >= 1 && each <= max_size; };
    require(all.size() == rank_ && all.front() == 1 && all.back() == 1 &&
                std::ranges::all_of(all, is_size),
            "its window spans the batch or the channels");
    return {all.begin() + 1, all.end() - 1};
  }

 private:
  CustomOptions attributes_;
  size_t rank_;
};

// TensorFlow's filters are [height, width, in, out].
Tensor tensorflow_convolution(Patch& patch, Operator op, bool is_depthwise) {
  const WindowAttributes window(op, 4);
  const auto strides = window("strides");
  const auto rates = window("dilations", true);
  const Tensor filter = op.operand(1);
  const Dims dims = filter.dims();
  require(filter.is_float() && dims.size() == 4);
  const Dim channels = is_depthwise ? dims[2] * dims[3] : dims[3];
  const auto count = static_cast<size_t>(require_number(channels));
  require(patch.budget().spend(static_cast<double>(count) * sizeof(float), 0),
          "it has too many channels for a bias");
  const Tensor bias = patch.floats({channels}, std::vector<float>(count));
  if (is_depthwise) {
    return patch.op(DEPTHWISE_CONV_2D,
                    {op.operand(0), patch.reshape(filter, {1, dims[0], dims[1], channels}), bias},
                    patch.make(schema::CreateDepthwiseConv2DOptions, window.padding(), strides[1],
                               strides[0], static_cast<int32_t>(require_number(dims[3])),
                               Activation::NONE, rates[1], rates[0]));
  }
  return patch.op(CONV_2D, {op.operand(0), patch.transpose(filter, Order{3, 0, 1, 2}), bias},
                  patch.make(schema::CreateConv2DOptions, window.padding(), strides[1], strides[0],
                             Activation::NONE, rates[1], rates[0], TensorType::FLOAT32));
}

// A volume is pooled plane by plane, and then along its depth. That is exact for a mean too, as
// the padding does not count, and what is left of a window is a box.
Tensor tensorflow_pool(Patch& patch, Operator op, OpCode code, size_t rank) {
  const WindowAttributes window(op, rank);
  const auto sizes = window("ksize");
  const auto strides = window("strides");
  const auto pool = [&](Tensor image, size_t rows, bool has_columns) {
    return patch.op(
        code, {image},
        patch.make(schema::CreatePool2DOptions, window.padding(), has_columns ? strides.back() : 1,
                   strides[rows], has_columns ? sizes.back() : 1, sizes[rows], Activation::NONE));
  };
  const Tensor x = op.operand(0);
  if (rank == 4) return pool(x, 0, true);
  const Dims in = x.dims();
  const Tensor planes = pool(patch.reshape(x, {in[0] * in[1], in[2], in[3], in[4]}), 1, true);
  const Dims flat = planes.dims();
  const Tensor all =
      pool(patch.reshape(planes, {in[0], in[1], flat[1] * flat[2], in[4]}), 0, false);
  return patch.reshape(all, {in[0], all.dims()[1], flat[1], flat[2], in[4]});
}

// Each tap of each window is gathered, along the rows and then the columns. Those in the padding
// come from one row and one column of zeros behind the image.
Tensor image_patches(Patch& patch, Operator op) {
  const WindowAttributes window(op, 4);
  const auto sizes = window("ksizes");
  const auto strides = window("strides");
  const auto rates = window("rates", true);
  Tensor x = op.operand(0);
  const Dims in = x.dims();
  const Dims out = op.result().dims();
  require(out.size() == 4);
  if (window.padding() == Padding::SAME) x = padded(patch, x, {0, 0, 0, 1, 0, 1, 0, 0});
  for (const size_t axis : {1U, 2U}) {
    const kernels::Slide slide{require_number(in[axis]), sizes[axis - 1], require_number(out[axis]),
                               strides[axis - 1], rates[axis - 1]};
    const auto count = static_cast<double>(slide.positions * slide.taps);
    require(patch.budget().spend(count * sizeof(int64_t), count));
    Numbers places;
    for (int64_t i = 0; i < slide.positions * slide.taps; ++i) {
      const int64_t place = slide.place(i / slide.taps, i % slide.taps);
      places.push_back(slide.is_inside(place) ? place : slide.size);
    }
    x = patch.gather(x, axis, places);
  }
  const Tensor taps = patch.reshape(x, {in[0] * out[1], sizes[0], out[2], in[3] * sizes[1]});
  return patch.reshape(patch.transpose(taps, Order{0, 2, 1, 3}), out);
}

Tensor windowed(Patch& patch, Operator op) {
  if (is_tensorflow(op, "Conv2D", 2)) return tensorflow_convolution(patch, op, false);
  if (is_tensorflow(op, "DepthwiseConv2dNative", 2)) return tensorflow_convolution(patch, op, true);
  if (is_tensorflow(op, "MaxPool", 1)) return tensorflow_pool(patch, op, MAX_POOL_2D, 4);
  if (is_tensorflow(op, "AvgPool", 1)) return tensorflow_pool(patch, op, AVERAGE_POOL_2D, 4);
  if (is_tensorflow(op, "MaxPool3D", 1)) return tensorflow_pool(patch, op, MAX_POOL_2D, 5);
  if (is_tensorflow(op, "AvgPool3D", 1)) return tensorflow_pool(patch, op, AVERAGE_POOL_2D, 5);
  return is_tensorflow(op, "ExtractImagePatches", 1) ? image_patches(patch, op) : Tensor{};
}

}  // namespace

void tensorflow_window(Patch& patch, Operator op) {
  if (const Tensor result = windowed(patch, op)) replace_tensorflow(patch, op, result);
}

}  // namespace shaper::lower
