// TensorFlow's MaxPoolWithArgmax in builtins. Beside each window's maximum, it gives the index
// ((batch * height + row) * width + column) * channels + channel of the first element that has it.
// The batch counts as 0 unless `include_batch_in_index` is set, and padding is never chosen.

#include <algorithm>

#include "passes/evaluate/slide.h"
#include "passes/lower/forms.h"
#include "passes/lower/tensorflow/tensorflow.h"

namespace shaper::lower {
namespace {

using enum OpCode;
using kernels::Slide;

/// Bounds each constant that the lowering makes.
constexpr int64_t largest_table = 1 << 22;

bool is_between(Dim value, int64_t lowest, int64_t highest) {
  return value.is_number() && lowest <= value.offset() && value.offset() <= highest;
}

struct Pool {
  schema::Padding padding;
  Slide rows;
  Slide columns;
  int64_t channels;
  /// How many batches the indices tell apart.
  int64_t batches;

  [[nodiscard]] int64_t taps() const { return rows.taps * columns.taps; }
};

/// Nothing unless all sizes that the indices depend on are numbers, and INT32 holds the indices.
std::optional<Pool> read_pool(Operator op) {
  const CustomOptions options(op.node());
  const Numbers filter = options.integers("ksize");
  const Numbers strides = options.integers("strides");
  const std::string padding = options.text("padding");
  const auto is_spatial = [](const Numbers& list) {
    return list.size() == 4 && list[0] == 1 && list[3] == 1 && is_between(list[1], 1, max_size) &&
           is_between(list[2], 1, max_size);
  };
  const Dims in = op.operand(0).dims();
  const Dims out = op.result().dims();
  if (!is_spatial(filter) || !is_spatial(strides) || (padding != "SAME" && padding != "VALID") ||
      in.size() != 4 || out.size() != 4)
    return std::nullopt;

  const Dim batches = options.flag("include_batch_in_index") ? in[0] : 1;
  const auto fits_table = [](Dim count) { return is_between(count, 1, largest_table); };
  if (!is_between(batches * in[1] * in[2] * in[3], 1, max_size) || !fits_table(batches * in[3]) ||
      !fits_table(out[1] * filter[1] * filter[2]) || !fits_table(out[2] * filter[1] * filter[2]))
    return std::nullopt;
  const auto slide = [&](size_t axis) {
    return Slide{in[axis].offset(), filter[axis], out[axis].offset(), strides[axis]};
  };
  return Pool{.padding = padding == "SAME" ? schema::Padding::SAME : schema::Padding::VALID,
              .rows = slide(1),
              .columns = slide(2),
              .channels = in[3].offset(),
              .batches = batches.offset()};
}

/// For each window along `slide` and each tap of the whole filter, its place times `unit`. The taps
/// are in row-major order, in which `run` of them in a row share a place. A tap in the padding
/// repeats the nearest element of its window, which changes neither the maximum nor which element
/// has it first.
Numbers places(const Slide& slide, int64_t taps, int64_t run, int64_t unit) {
  Numbers table;
  for (int64_t window = 0; window < slide.positions; ++window) {
    for (int64_t tap = 0; tap < taps; ++tap)
      table.push_back(
          std::clamp<int64_t>(slide.place(window, tap / run % slide.taps), 0, slide.size - 1) *
          unit);
  }
  return table;
}

Tensor sum(Patch& patch, Tensor a, Tensor b) {
  return patch.op(ADD, {a, b}, patch.make(schema::CreateAddOptions, Activation::NONE, true));
}

/// For each window and channel, the first tap that has the maximum.
Tensor best_taps(Patch& patch, Tensor input, const Pool& pool) {
  const auto& [padding, rows, columns, channels, batches] = pool;
  const int64_t taps = pool.taps();
  const Tensor row_starts =
      patch.int32s({rows.positions, 1, taps}, places(rows, taps, columns.taps, columns.size));
  const Tensor in_row = patch.int32s({columns.positions, taps}, places(columns, taps, 1, 1));
  const Tensor pixels = patch.reshape_by(input, Numbers{-1, rows.size * columns.size, channels});
  // [batch, row, column, tap, channel]
  const Tensor windows = patch.gather(pixels, 1, sum(patch, row_starts, in_row));
  return patch.op(ARG_MAX, {windows, patch.int32s({}, Numbers{3})},
                  patch.make(schema::CreateArgMaxOptions, TensorType::INT32));
}

Tensor indices_of(Patch& patch, Tensor best, const Pool& pool) {
  const int64_t taps = pool.taps();
  const int64_t row_length = pool.columns.size * pool.channels;
  // `along` lays the windows along their axis of `best`.
  const auto look_up = [&](const Numbers& table, const Dims& along) {
    const Tensor first_taps = patch.int32s(along, sequence(along[0].offset(), 0, taps));
    const Tensor entries = sum(patch, best, first_taps);
    return patch.gather(patch.int32s(table), 0, entries);
  };
  const Tensor row =
      look_up(places(pool.rows, taps, pool.columns.taps, row_length), {pool.rows.positions, 1, 1});
  const Tensor column =
      look_up(places(pool.columns, taps, 1, pool.channels), {pool.columns.positions, 1});
  const Tensor pixel = sum(patch, row, column);

  Numbers offsets;
  for (const int64_t image : sequence(pool.batches, 0, pool.rows.size * row_length)) {
    for (int64_t channel = 0; channel < pool.channels; ++channel)
      offsets.push_back(image + channel);
  }
  if (offsets.size() == 1) return pixel;
  return sum(patch, pixel, patch.int32s({pool.batches, 1, 1, pool.channels}, offsets));
}

}  // namespace

// MaxPoolWithArgmax(x)  ->  MAX_POOL_2D(x), and an ARG_MAX over the gathered taps of each window,
// which tables turn into indices. Elements are only moved and compared, so ties stay exact.
void max_pool_with_argmax(Patch& patch, Operator op) {
  const Tensor input = op.operand(0);
  const Tensor maxima = op.result(0);
  const Tensor argmax = op.result(1);
  if (!is_tensorflow(op, "MaxPoolWithArgmax", 1, 2) || !input.is_float() || !maxima.is_float() ||
      !is_index_type(argmax.type()))
    return;
  const auto pool = read_pool(op);
  if (!pool) return;

  const auto narrow = [](int64_t number) { return static_cast<int32_t>(number); };
  const Tensor pooled =
      patch.op(MAX_POOL_2D, {input},
               patch.make(schema::CreatePool2DOptions, pool->padding, narrow(pool->columns.stride),
                          narrow(pool->rows.stride), narrow(pool->columns.taps),
                          narrow(pool->rows.taps), Activation::NONE));
  const Tensor indices = indices_of(patch, best_taps(patch, input, *pool), *pool);
  patch.replace(maxima, pooled);
  patch.replace(argmax, patch.cast(indices, argmax.type()));
}

}  // namespace shaper::lower
