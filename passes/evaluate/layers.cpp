#include "passes/evaluate/layers.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "passes/evaluate/eigen.h"
#include "passes/evaluate/slide.h"
#include "passes/infer/values/view.h"

namespace shaper::kernels {
namespace {

using Operands = std::vector<Reals>;

Index sizes_of(Tensor tensor) { return View(nullptr, *tensor.shape()).sizes(); }

int64_t count_in(Tensor tensor) { return element_count(tensor.shape()).offset(); }

const double* elements_of(Operator op, const Operands& operands, Role role) {
  return operands[op.slot(role)].data();
}

void add_bias(Operator op, const Operands& operands, Reals& result) {
  if (!op[Role::bias]) return;
  const Reals& bias = operands[op.slot(Role::bias)];
  for (size_t i = 0; i < result.size(); ++i) result[i] += bias[i % bias.size()];
}

void fully_connected(Operator op, const Operands& operands, Reals& result) {
  const Index weights = sizes_of(op[Role::weights]);
  add_product({operands[0].data(), std::ssize(result) / weights[0], weights[1]},
              Matrix{operands[1].data(), weights[0], weights[1]}.transposed(), result.data());
  add_bias(op, operands, result);
}

void batch_matmul(Operator op, const Operands& operands, Reals& result) {
  const auto& options = op.options<schema::BatchMatMulOptions>();
  const Index output = sizes_of(op.result());
  const auto matrix_at = [&](size_t slot, const Index& batch, bool is_adjoint) {
    const Index sizes = sizes_of(op.operand(slot));
    const size_t outer = sizes.size() - 2;
    int64_t number = 0;
    for (size_t axis = 0; axis < outer; ++axis)
      number = number * sizes[axis] + batch[batch.size() - outer + axis] % sizes[axis];
    const Matrix matrix{operands[slot].data() + number * sizes[outer] * sizes.back(), sizes[outer],
                        sizes.back()};
    return is_adjoint ? matrix.transposed() : matrix;
  };
  double* next = result.data();
  for_each_index(part(output, 0, output.size() - 2), [&](const Index& batch) {
    add_product(matrix_at(0, batch, options.adjoint_lhs()),
                matrix_at(1, batch, options.adjoint_rhs()), next);
    next += output[output.size() - 2] * output.back();
  });
}

/// The windows over an NHWC image.
struct Windows {
  int64_t batch;
  Slide rows;
  Slide columns;

  template <class Options>
  static Windows of(const Options& options, Tensor image, int64_t height, int64_t width,
                    Tensor places) {
    const Index in = sizes_of(image);
    const Index out = sizes_of(places);
    Windows windows{in[0],
                    {in[1], height, out[1], options.stride_h()},
                    {in[2], width, out[2], options.stride_w()}};
    if constexpr (requires { options.dilation_h_factor(); }) {
      windows.rows.dilation = options.dilation_h_factor();
      windows.columns.dilation = options.dilation_w_factor();
    }
    return windows;
  }

  /// Gives the numbers of a window, of one of its taps, and of the pixel under that. Taps in the
  /// padding are left out.
  void for_each_tap(const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
    for_each_index(
        {batch, rows.positions, columns.positions, rows.taps, columns.taps}, [&](const Index& at) {
          const int64_t y = rows.place(at[1], at[3]);
          const int64_t x = columns.place(at[2], at[4]);
          if (!rows.is_inside(y) || !columns.is_inside(x)) return;
          visit((at[0] * rows.positions + at[1]) * columns.positions + at[2],
                at[3] * columns.taps + at[4], (at[0] * rows.size + y) * columns.size + x);
        });
  }
};

/// The `[channels, count]` matrix of one tap of `count` OHWI filters.
Matrix tap_weights(const double* filters, const Index& sizes, int64_t count, int64_t tap) {
  return Matrix{filters + tap * sizes[3], count, sizes[3], sizes[1] * sizes[2] * sizes[3]}
      .transposed();
}

void convolution(Operator op, const Operands& operands, Reals& result) {
  const Index filter = sizes_of(op[Role::filter]);
  const int64_t channels = sizes_of(op[Role::input])[3];
  const int64_t groups = channels / filter[3];
  const int64_t count = filter[0] / groups;
  const int64_t group_weights = std::ssize(operands[1]) / groups;
  Windows::of(op.options<schema::Conv2DOptions>(), op[Role::input], filter[1], filter[2],
              op.result())
      .for_each_tap([&](int64_t window, int64_t tap, int64_t pixel) {
        for (int64_t group = 0; group < groups; ++group) {
          add_product({operands[0].data() + pixel * channels + group * filter[3], 1, filter[3]},
                      tap_weights(operands[1].data() + group * group_weights, filter, count, tap),
                      result.data() + window * filter[0] + group * count);
        }
      });
  add_bias(op, operands, result);
}

void transposed_convolution(Operator op, const Operands& operands, Reals& result) {
  const Index filter = sizes_of(op[Role::filter]);
  const double* input = elements_of(op, operands, Role::input);
  const double* weights = elements_of(op, operands, Role::filter);
  Windows::of(op.options<schema::TransposeConvOptions>(), op.result(), filter[1], filter[2],
              op[Role::input])
      .for_each_tap([&](int64_t window, int64_t tap, int64_t pixel) {
        add_product({input + window * filter[3], 1, filter[3]},
                    tap_weights(weights, filter, filter[0], tap),
                    result.data() + pixel * filter[0]);
      });
  add_bias(op, operands, result);
}

void depthwise_convolution(Operator op, const Operands& operands, Reals& result) {
  const Index filter = sizes_of(op[Role::filter]);
  const int64_t channels = sizes_of(op[Role::input])[3];
  const int64_t count = filter[3];
  const double* input = operands[0].data();
  const double* weights = operands[1].data();
  double* sums = result.data();
  Windows::of(op.options<schema::DepthwiseConv2DOptions>(), op[Role::input], filter[1], filter[2],
              op.result())
      .for_each_tap([&](int64_t window, int64_t tap, int64_t pixel) {
        for (int64_t i = 0; i < count; ++i) {
          sums[window * count + i] +=
              input[pixel * channels + i / (count / channels)] * weights[tap * count + i];
        }
      });
  add_bias(op, operands, result);
}

void pool(Operator op, const Operands& operands, Reals& result) {
  const auto& options = op.options<schema::Pool2DOptions>();
  const auto channels = static_cast<size_t>(sizes_of(op.result())[3]);
  const OpCode code = op.code();
  Reals counts(result.size() / channels);
  if (code == OpCode::MAX_POOL_2D) std::ranges::fill(result, std::numeric_limits<float>::lowest());
  Windows::of(options, op[Role::input], options.filter_height(), options.filter_width(),
              op.result())
      .for_each_tap([&](int64_t window, int64_t /*tap*/, int64_t pixel) {
        ++counts[static_cast<size_t>(window)];
        for (size_t i = 0; i < channels; ++i) {
          const double x = operands[0][static_cast<size_t>(pixel) * channels + i];
          double& total = result[static_cast<size_t>(window) * channels + i];
          if (code == OpCode::MAX_POOL_2D) {
            total = std::max(total, x);
          } else {
            total += code == OpCode::L2_POOL_2D ? x * x : x;
          }
        }
      });
  for (size_t i = 0; code != OpCode::MAX_POOL_2D && i < result.size(); ++i) {
    const double mean = result[i] / counts[i / channels];
    result[i] = code == OpCode::L2_POOL_2D ? std::sqrt(mean) : mean;
  }
}

void resize_bilinear(Operator op, const Operands& operands, Reals& result) {
  const auto& options = op.options<schema::ResizeBilinearOptions>();
  const Index in = sizes_of(op[Role::input]);
  const Index out = sizes_of(op.result());
  // The two neighbours of a place, each with its weight.
  const auto neighbours = [&](size_t axis, int64_t place) {
    const int64_t corner = options.align_corners() && out[axis] > 1 ? 1 : 0;
    const float scale =
        static_cast<float>(in[axis] - corner) / static_cast<float>(out[axis] - corner);
    const float half = options.half_pixel_centers() ? 0.5F : 0.0F;
    const double exact = std::clamp<double>((static_cast<float>(place) + half) * scale - half, 0,
                                            static_cast<double>(in[axis] - 1));
    const double share = exact - std::floor(exact);
    return std::array{std::pair{static_cast<int64_t>(exact), 1 - share},
                      std::pair{static_cast<int64_t>(std::ceil(exact)), share}};
  };
  const double* input = operands[0].data();
  double* next = result.data();
  for_each_index(out, [&](const Index& at) {
    for (const auto& [y, row_weight] : neighbours(1, at[1])) {
      for (const auto& [x, weight] : neighbours(2, at[2]))
        *next += row_weight * weight * input[((at[0] * in[1] + y) * in[2] + x) * in[3] + at[3]];
    }
    ++next;
  });
}

/// Copies the input, and lets `change` work on each of its rows along the last axis.
void for_each_row(Operator op, const Operands& operands, Reals& result,
                  const std::function<void(std::span<double>)>& change) {
  result = operands[0];
  const auto length = static_cast<size_t>(sizes_of(op.result()).back());
  for (size_t start = 0; start < result.size(); start += length)
    change(std::span(result).subspan(start, length));
}

void softmax(Operator op, const Operands& operands, Reals& result) {
  const bool is_log = op.is(OpCode::LOG_SOFTMAX);
  const double beta = is_log ? 1 : op.options<schema::SoftmaxOptions>().beta();
  for_each_row(op, operands, result, [&](std::span<double> row) {
    const double most = std::ranges::max(row);
    double sum = 0;
    for (double& x : row) {
      x = (x - most) * beta;
      sum += std::exp(x);
    }
    for (double& x : row) x = is_log ? x - std::log(sum) : std::exp(x) / sum;
  });
}

double sum_of_squares(std::span<const double> row) {
  return std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
}

void l2_normalization(Operator op, const Operands& operands, Reals& result) {
  constexpr double least_norm = 1e-6;
  for_each_row(op, operands, result, [&](std::span<double> row) {
    const double norm = std::max(std::sqrt(sum_of_squares(row)), least_norm);
    for (double& x : row) x /= norm;
  });
}

void rms_norm(Operator op, const Operands& operands, Reals& result) {
  const double epsilon = op.options<schema::RmsNormOptions>().epsilon();
  const Reals& gamma = operands[1];
  for_each_row(op, operands, result, [&](std::span<double> row) {
    const double root = std::sqrt(sum_of_squares(row) / static_cast<double>(row.size()) + epsilon);
    for (size_t i = 0; i < row.size(); ++i) row[i] *= gamma[i % gamma.size()] / root;
  });
}

/// What it costs to visit a tap, in products.
constexpr double terms_per_tap = 16;

std::optional<Layer> layer_if(bool is_known, decltype(Layer::compute) compute, double terms) {
  return is_known ? std::optional(Layer{compute, terms}) : std::nullopt;
}

std::optional<Layer> convolution_of(Operator op) {
  const Index filter = sizes_of(op[Role::filter]);
  const int64_t channels = sizes_of(op[Role::input])[3];
  const auto taps = static_cast<double>(filter[1] * filter[2]);
  if (op.is(OpCode::DEPTHWISE_CONV_2D))
    return layer_if(filter[0] == 1 && filter[3] % channels == 0, depthwise_convolution, taps);
  const double terms =
      taps * (static_cast<double>(filter[3]) + terms_per_tap / static_cast<double>(filter[0]));
  if (op.is(OpCode::CONV_2D)) {
    return layer_if(channels % filter[3] == 0 && filter[0] % (channels / filter[3]) == 0,
                    convolution, terms);
  }
  const auto& options = op.options<schema::TransposeConvOptions>();
  const int64_t windows = count_in(op[Role::input]) / channels;
  const int64_t pixels = count_in(op.result()) / filter[0];
  return layer_if(std::min(options.stride_h(), options.stride_w()) > 0, transposed_convolution,
                  terms * static_cast<double>(windows) / static_cast<double>(pixels));
}

}  // namespace

std::optional<Layer> layer_of(Operator op) {
  using enum OpCode;
  const bool has_rows = !op.result().shape()->empty();
  switch (op.code()) {
    case FULLY_CONNECTED: {
      const Index weights = sizes_of(op[Role::weights]);
      const auto format = op.options<schema::FullyConnectedOptions>().weights_format();
      return layer_if(
          format == schema::FullyConnectedOptionsWeightsFormat::DEFAULT &&
              count_in(op[Role::input]) / weights[1] * weights[0] == count_in(op.result()),
          fully_connected, static_cast<double>(weights[1]));
    }
    case BATCH_MATMUL: {
      const Index left = sizes_of(op[Role::left]);
      const bool is_adjoint = op.options<schema::BatchMatMulOptions>().adjoint_lhs();
      return Layer{batch_matmul, static_cast<double>(left[left.size() - (is_adjoint ? 2 : 1)])};
    }
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
    case TRANSPOSE_CONV: return convolution_of(op);
    case AVERAGE_POOL_2D:
    case L2_POOL_2D:
    case MAX_POOL_2D: {
      const auto& options = op.options<schema::Pool2DOptions>();
      return Layer{pool, terms_per_tap * options.filter_height() * options.filter_width()};
    }
    case RESIZE_BILINEAR: return Layer{resize_bilinear, terms_per_tap};
    case SOFTMAX:
    case LOG_SOFTMAX: return layer_if(has_rows, softmax, terms_per_tap);
    case L2_NORMALIZATION: return layer_if(has_rows, l2_normalization, 1);
    case RMS_NORM:
      return layer_if(has_rows && op.options<schema::RmsNormOptions>().epsilon() > 0, rms_norm, 1);
    default: return std::nullopt;
  }
}

}  // namespace shaper::kernels
