// MediaPipe's MaxPoolingWithArgmax2D and MaxUnpooling2D. Their FLOAT32 indices count the places of
// one window, row by row. Elements are only compared and selected, so that ties, infinities and NaN
// come out as they do in MediaPipe's kernels.

#include <limits>
#include <numeric>

#include "passes/evaluate/slide.h"
#include "passes/infer/raw_window.h"
#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

constexpr int64_t most_places_in_window = 64;
/// The kernel adds this to each index, and its readers cut it off.
constexpr float index_fraction = 0.1F;

bool is_float_image(Tensor tensor) {
  const auto is_sized = [](Dim size) { return size.number().value_or(0) > 0; };
  return tensor.is_float() && tensor.rank() == 4 &&
         std::ranges::all_of(part(*tensor.shape(), 1), is_sized);
}

/// Nothing unless `op` has this name, and reads and gives images that are open only in their batch.
std::optional<RawWindow> pool_window(Operator op, std::string_view name, size_t operands,
                                     size_t results) {
  const Node& node = op.node();
  if (node.custom_name != name || node.operands.size() != operands ||
      node.results.size() != results || !std::ranges::all_of(op.operands(), is_float_image) ||
      !is_float_image(op.result()) || !is_float_image(op.result(results - 1)))
    return std::nullopt;
  const auto window = raw_window(node.custom_options, 5);
  if (!window ||
      std::min({window->filter_h, window->filter_w, window->stride_h, window->stride_w}) < 1)
    return std::nullopt;
  const int64_t places = int64_t{window->filter_h} * window->filter_w;
  return 1 < places && places <= most_places_in_window ? window : std::nullopt;
}

/// It is the field after the window.
bool has_raw_activation(Bytes options) {
  const Bytes rest = options.subspan(sizeof(RawWindow));
  return std::ranges::any_of(rest.first(std::min(rest.size(), sizeof(int32_t))),
                             [](uint8_t byte) { return byte != 0; });
}

int64_t padding_before(const kernels::Slide& slide) { return -slide.place(0, 0); }
int64_t padding_after(const kernels::Slide& slide) {
  return std::max<int64_t>(slide.place(slide.positions - 1, slide.taps - 1) + 1 - slide.size, 0);
}

/// One place of every window of a padded image.
Tensor place_in_windows(Patch& patch, Tensor image, const kernels::Slide& rows,
                        const kernels::Slide& columns, int64_t place) {
  constexpr int32_t batch_and_channels = 0b1001;
  const int64_t row = place / columns.taps;
  const int64_t column = place % columns.taps;
  const Numbers end{0, row + ((rows.positions - 1) * rows.stride) + 1,
                    column + ((columns.positions - 1) * columns.stride) + 1, 0};
  return patch.op(OpCode::STRIDED_SLICE,
                  {image, patch.int32s(Numbers{0, row, column, 0}), patch.int32s(end),
                   patch.int32s(Numbers{1, rows.stride, columns.stride, 1})},
                  patch.make(schema::CreateStridedSliceOptions, batch_and_channels,
                             batch_and_channels, 0, 0, 0, false));
}

}  // namespace

// The kernel's own search, for all windows at once: it starts from the lowest float at the index 0,
// and moves on to each element that is greater. Padding of that value is never chosen.
void mediapipe_max_pool(Patch& patch, Operator op) {
  using enum OpCode;
  const auto window = pool_window(op, "MaxPoolingWithArgmax2D", 1, 2);
  if (!window || has_raw_activation(op.node().custom_options)) return;
  Tensor image = op.operand(0);
  const auto slide = [&](size_t axis, int64_t taps, int64_t stride) {
    return kernels::Slide{(*image.shape())[axis].offset(), taps,
                          (*op.result().shape())[axis].offset(), stride};
  };
  const kernels::Slide rows = slide(1, window->filter_h, window->stride_h);
  const kernels::Slide columns = slide(2, window->filter_w, window->stride_w);

  Tensor maxima = patch.scalar(std::numeric_limits<float>::lowest());
  Tensor indices = patch.scalar(index_fraction);
  image = padded(patch, image,
                 {0, 0, padding_before(rows), padding_after(rows), padding_before(columns),
                  padding_after(columns), 0, 0},
                 maxima);
  for (int64_t place = 0; place < rows.taps * columns.taps; ++place) {
    const Tensor elements = place_in_windows(patch, image, rows, columns, place);
    const Tensor is_greater = patch.op(GREATER, {elements, maxima});
    maxima = patch.op(SELECT_V2, {is_greater, elements, maxima});
    if (place > 0) {
      const Tensor index = patch.scalar(static_cast<float>(place) + index_fraction);
      indices = patch.op(SELECT_V2, {is_greater, index, indices});
    }
  }
  patch.replace(op.result(0), maxima);
  patch.replace(op.result(1), indices);
  patch.erase(op);
}

// Where windows tile the result, each place of one is its element if the index names that place,
// and 0 otherwise. All indices are taken to lie inside their window. One row of every window is
// made at a time, as [batch * height, width, column, channel].
void mediapipe_max_unpool(Patch& patch, Operator op) {
  using enum OpCode;
  const auto window = pool_window(op, "MaxUnpooling2D", 2, 1);
  if (!window || window->stride_h != window->filter_h || window->stride_w != window->filter_w)
    return;
  const Dims from = *op.operand(0).shape();
  const Dims to = *op.result().shape();
  const std::vector<int64_t> spread{-1, from[2].offset(), 1, from[3].offset()};
  const Tensor elements = patch.reshape_by(op.operand(0), spread);
  const Tensor indices = patch.op(FLOOR, {patch.reshape_by(op.operand(1), spread)});
  const Tensor zero = patch.scalar(0);
  Tensors rows;
  for (int32_t row = 0; row < window->filter_h; ++row) {
    std::vector<float> places(static_cast<size_t>(window->filter_w));
    std::iota(places.begin(), places.end(), static_cast<float>(row * window->filter_w));
    const Tensor is_named = patch.op(EQUAL, {indices, patch.floats({window->filter_w, 1}, places)});
    rows.push_back(patch.op(SELECT_V2, {is_named, elements, zero}));
  }
  const std::vector<int64_t> image{-1, to[1].offset(), to[2].offset(), to[3].offset()};
  patch.become_reshape(op, rows.size() == 1 ? rows[0] : patch.concatenate(rows, 1), image);
}

}  // namespace shaper::lower
