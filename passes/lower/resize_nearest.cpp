#include <cmath>

#include "passes/lower/forms.h"

namespace shaper::lower {
namespace {

constexpr int64_t most_places_listed = 1 << 20;

/// In FLOAT32 and in the kernel's order, as its rounding decides between two neighbours.
std::vector<int64_t> nearest_places(int64_t from, int64_t to,
                                    const schema::ResizeNearestNeighborOptions& options) {
  const int64_t corner = options.align_corners() && to > 1 ? 1 : 0;
  const float scale = static_cast<float>(from - corner) / static_cast<float>(to - corner);
  const float offset = options.half_pixel_centers() ? 0.5F : 0;
  std::vector<int64_t> places;
  for (int64_t place = 0; place < to; ++place) {
    const float exact = (static_cast<float>(place) + offset) * scale;
    const float nearest = options.align_corners() ? std::round(exact) : std::floor(exact);
    places.push_back(std::min(static_cast<int64_t>(nearest), from - 1));
  }
  return places;
}

}  // namespace

void resize_nearest(Patch& patch, Operator op) {
  Tensor image = op[Role::input];
  const Dims from = image.dims();
  const Dims to = op.result().dims();
  const auto is_listable = [](Dim size) {
    return size.is_number() && size.offset() > 0 && size.offset() <= most_places_listed;
  };
  if (from.size() != 4 || to.size() != 4 || !same_encoding(image, op.result()) ||
      !std::ranges::all_of(std::array{from[1], from[2], to[1], to[2]}, is_listable))
    return;
  // Columns first, so that the second step copies whole rows.
  for (const size_t axis : {size_t{2}, size_t{1}}) {
    image = patch.gather(image, axis,
                         nearest_places(from[axis].offset(), to[axis].offset(),
                                        op.options<schema::ResizeNearestNeighborOptions>()));
  }
  patch.replace(op.result(), image);
}

}  // namespace shaper::lower
