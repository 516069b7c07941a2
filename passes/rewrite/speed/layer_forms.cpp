// Convolutions and pools in pieces that a CPU has fast kernels for.

#include "passes/analysis/same_padding.h"
#include "passes/lower/cuts.h"
#include "passes/lower/forms.h"
#include "passes/rewrite/fusions/fusion.h"
#include "passes/rewrite/speed/faster_forms.h"
#include "passes/target/speed/speeds.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;
using shapes::Cut;

constexpr int64_t most_kernel_pieces = 64;

/// The height and width of the fewest equal blocks that cover a kernel.
std::array<int64_t, 2> block_for(int64_t height, int64_t width, int64_t most_taps) {
  std::array<int64_t, 2> best{};
  int64_t fewest = most_kernel_pieces + 1;
  for (int64_t rows = 1; rows <= std::min(height, most_taps); ++rows) {
    const int64_t columns = std::min(width, most_taps / rows);
    const int64_t pieces = (ceil_div(height, rows) * ceil_div(width, columns)).offset();
    if (pieces < fewest) best = {rows, columns};
    fewest = std::min(fewest, pieces);
  }
  require(fewest <= most_kernel_pieces);
  return best;
}

/// The height or the width of a convolution.
struct KernelAxis {
  KernelAxis(const axes::AxisMap& map, size_t axis) {
    const auto link = std::ranges::find(map.links, axis, &axes::Link::axis);
    require(link != map.links.end() && link->kind == axes::Link::Kind::window);
    taps = require_number(link->taps);
    dilation = require_number(link->window.dilation);
    if (pads_as_same(*link)) padding = require_number(same_padding(*link, map[link->from[0]].size));
  }

  [[nodiscard]] int64_t before() const { return padding / 2; }
  [[nodiscard]] int64_t after() const { return padding - before(); }
  /// What these taps read of the padded input. All pieces then have as many windows.
  [[nodiscard]] Cut read_by(const Cut& some_taps, Dim padded_size) const {
    return {.start = some_taps.start * dilation,
            .count = padded_size - (taps - some_taps.count) * dilation};
  }

  int64_t taps = 0;
  int64_t dilation = 0;
  int64_t padding = 0;
};

Record without_padding_or_activation(Patch& patch, Operator conv) {
  const TableType& type = *info(conv.code()).options;
  return patch.module().storage.edited(type, conv.node().options, [&](TableWriter& writer) {
    writer.scalar(type.find("padding")->slot, static_cast<int64_t>(schema::Padding::VALID));
    writer.scalar(type.find("fused_activation_function")->slot, 0);
  });
}

}  // namespace

// DEPTHWISE(x, w)  ->  DEPTHWISE(x[0:-4], w[0:3]) + DEPTHWISE(x[3:-1], w[3:6]) + ..., for a w of
// seven rows and an x that is padded beforehand.
void depthwise_in_pieces(Patch& patch, Operator op) {
  const Tensor filter = op[Role::filter];
  const int64_t most_taps = patch.target().speeds()->most_depthwise_taps;
  if (speed::taps_of(op) <= static_cast<double>(most_taps) || !op[Role::input].is_float() ||
      !filter.is_float() || (op.is(CONV_2D) && filter.dims()[3] != 1) ||
      !fusion::is_clamp(op.activation()) || !lower::can_cut_constant(patch, filter))
    return;
  const axes::AxisMap map = axes::axis_map(op);
  const KernelAxis rows(map, 1);
  const KernelAxis columns(map, 2);
  const auto [height, width] = block_for(rows.taps, columns.taps, most_taps);
  const Tensor image =
      lower::padded(patch, op[Role::input],
                    {0, 0, rows.before(), rows.after(), columns.before(), columns.after(), 0, 0});
  const Record plain = without_padding_or_activation(patch, op);
  const int64_t channels = require_number(op.result().dims()[3]);
  const Tensor zeros = patch.floats({channels}, std::vector<float>(static_cast<size_t>(channels)));

  Tensor sum;
  for (int64_t row = 0; row < rows.taps; row += height) {
    for (int64_t column = 0; column < columns.taps; column += width) {
      shapes::Cuts taps = lower::whole_cuts(filter);
      taps[1] = {.start = row, .count = std::min(height, rows.taps - row)};
      taps[2] = {.start = column, .count = std::min(width, columns.taps - column)};
      shapes::Cuts read = lower::whole_cuts(image);
      read[1] = rows.read_by(taps[1], read[1].count);
      read[2] = columns.read_by(taps[2], read[2].count);
      const Tensor bias = sum || !op[Role::bias] ? zeros : op[Role::bias];
      const Tensor piece = patch.copy(
          op, {lower::cut(patch, image, read), lower::cut_constant(patch, filter, taps), bias},
          plain)[0];
      const bool is_last = row + height >= rows.taps && column + width >= columns.taps;
      const Activation activation = is_last ? op.activation() : Activation::NONE;
      sum =
          sum ? patch.op(ADD, {sum, piece}, patch.make(schema::CreateAddOptions, activation, true))
              : piece;
    }
  }
  patch.replace(op.result(), sum);
}

// The part of a window that lies within the image is a rectangle, so that its mean is the mean of
// its columns' means. Quantised means would be rounded twice.
void separable_pool(Patch& patch, Operator op) {
  const auto& old = op.options<schema::Pool2DOptions>();
  const Tensor x = op[Role::input];
  if (old.filter_height() == 1 || old.filter_width() == 1 ||
      !(x.is_float() || (op.is(MAX_POOL_2D) && same_encoding(x, op.result()))))
    return;
  const Record down = patch.make(schema::CreatePool2DOptions, old.padding(), 1, old.stride_h(), 1,
                                 old.filter_height(), Activation::NONE);
  const Record across = patch.make(schema::CreatePool2DOptions, old.padding(), old.stride_w(), 1,
                                   old.filter_width(), 1, old.fused_activation_function());
  patch.change(op, patch.copy(op, {x}, down), across);
}

}  // namespace shaper::rewrite
