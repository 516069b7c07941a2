// Generators place the centres in one of two ways. They agree where each map divides the image.
//
//   spread:   the cells share the image evenly, as in TensorFlow's SSD and in EfficientDet
//   strided:  they are a whole number of pixels apart, whatever is left over

#include "passes/metadata/anchors.h"

#include <cmath>

#include "passes/metadata/description.h"

namespace shaper {
namespace {

enum class Placing : uint8_t { spread, strided };

/// In fractions of the image.
constexpr double anchor_tolerance = 1e-4;
constexpr size_t most_anchors = size_t{1} << 22U;

/// Along one axis.
struct AnchorSpan {
  double centre = 0;
  double size = 0;
};

struct Anchor {
  AnchorSpan y;
  AnchorSpan x;
};
using Anchors = std::vector<Anchor>;

struct AxisSizes {
  double pixels;
  double cells;
};

/// The span in cell `index`, from those in the first two cells at the old sizes.
AnchorSpan placed(Placing placing, AnchorSpan first, AnchorSpan second, AxisSizes old,
                  AxisSizes now, int64_t index) {
  const auto cell = static_cast<double>(index);
  const double size = first.size * old.pixels / now.pixels;
  if (placing == Placing::spread) return {(first.centre * old.cells + cell) / now.cells, size};
  const double pitch = old.cells > 1 ? second.centre - first.centre : 2 * first.centre;
  return {(first.centre * old.pixels + cell * std::round(pitch * old.pixels)) / now.pixels, size};
}

class AnchorPlacer {
 public:
  AnchorPlacer(Anchors anchors, const AnchorGrids& old, int64_t coordinates)
      : anchors_(std::move(anchors)), old_(old), coordinates_(coordinates) {}

  /// How many anchors these grids have; 0 unless they have as many for each cell as the old ones.
  [[nodiscard]] double count(const AnchorGrids& grids) const {
    if (coordinates_ <= 0 || grids.image.height <= 0 || grids.image.width <= 0 ||
        !std::ranges::equal(grids.levels, old_.levels, {}, &Level::channels, &Level::channels))
      return 0;
    double total = 0;
    for (const auto& [cells, channels] : grids.levels) {
      if (channels % coordinates_ != 0 || std::min({cells.height, cells.width, channels}) <= 0)
        return 0;
      total += static_cast<double>(cells.height * cells.width) * static_cast<double>(channels) /
               static_cast<double>(coordinates_);
    }
    return total;
  }

  [[nodiscard]] Anchors place(Placing placing, const AnchorGrids& now) const {
    Anchors made;
    const Anchor* first = anchors_.data();
    for (size_t level = 0; level < old_.levels.size(); ++level) {
      const auto [height, width] = old_.levels[level].cells;
      const int64_t each = old_.levels[level].channels / coordinates_;
      const auto along = [&](const AnchorGrids& grids, int64_t PlaneSize::* axis) {
        return AxisSizes{static_cast<double>(grids.image.*axis),
                         static_cast<double>(grids.levels[level].cells.*axis)};
      };
      const PlaneSize cells = now.levels[level].cells;
      for (int64_t index = 0; index < cells.height * cells.width * each; ++index) {
        const Anchor* model = first + index % each;
        const Anchor* below = model + (height > 1 ? width * each : 0);
        const Anchor* beside = model + (width > 1 ? each : 0);
        made.push_back({.y = placed(placing, model->y, below->y, along(old_, &PlaneSize::height),
                                    along(now, &PlaneSize::height), index / each / cells.width),
                        .x = placed(placing, model->x, beside->x, along(old_, &PlaneSize::width),
                                    along(now, &PlaneSize::width), index / each % cells.width)});
      }
      first += height * width * each;
    }
    return made;
  }

 private:
  using Level = AnchorGrids::Level;

  Anchors anchors_;
  const AnchorGrids& old_;
  int64_t coordinates_;
};

bool are_close(const Anchors& a, const Anchors& b) {
  const auto close = [](AnchorSpan one, AnchorSpan other) {
    return std::abs(one.centre - other.centre) <= anchor_tolerance &&
           std::abs(one.size - other.size) <= anchor_tolerance;
  };
  return std::ranges::equal(a, b, [&](const Anchor& one, const Anchor& other) {
    return close(one.y, other.y) && close(one.x, other.x);
  });
}

Anchors anchors_in(Record options) {
  Anchors anchors;
  for (const Record each :
       options.child("ssd_anchors_options").child("fixed_anchors_schema").children("anchors")) {
    const auto& anchor = each.as<meta::FixedAnchor>();
    anchors.push_back(
        {.y = {anchor.y_center(), anchor.height()}, .x = {anchor.x_center(), anchor.width()}});
  }
  return anchors;
}

Record with_anchors(Storage& storage, Record options, const Anchors& anchors) {
  const Record listed = storage.record([&](Builder& builder) {
    std::vector<flatbuffers::Offset<meta::FixedAnchor>> tables;
    for (const auto& [y, x] : anchors) {
      tables.push_back(meta::CreateFixedAnchor(
          builder, static_cast<float>(x.centre), static_cast<float>(y.centre),
          static_cast<float>(x.size), static_cast<float>(y.size)));
    }
    return meta::CreateSsdAnchorsOptions(builder,
                                         meta::CreateFixedAnchorsSchemaDirect(builder, &tables));
  });
  const Record old = options.child("tensors_decoding_options");
  const Record decoding = storage.edited(*old.type(), old, [&](TableWriter& writer) {
    writer.scalar(meta::TensorsDecodingOptions::VT_NUM_BOXES, std::ssize(anchors));
  });
  return storage.edited(*options.type(), options, [&](TableWriter& writer) {
    writer.child(meta::ObjectDetectorOptions::VT_SSD_ANCHORS_OPTIONS, listed);
    writer.child(meta::ObjectDetectorOptions::VT_TENSORS_DECODING_OPTIONS, decoding);
  });
}

}  // namespace

Record regrid_anchors(Storage& storage, Record options, const AnchorGrids& old,
                      const AnchorGrids& now) {
  const Anchors anchors = anchors_in(options);
  const AnchorPlacer placer(anchors, old,
                            options.child("tensors_decoding_options").scalar("num_coords"));
  if (anchors.empty() || placer.count(old) != static_cast<double>(anchors.size()) ||
      placer.count(now) == 0) {
    refuse_for_description(fmt::format("the graph does not show which cells its {} are for",
                                       counted(anchors.size(), "anchor")));
  }
  if (placer.count(now) > most_anchors)
    refuse_for_description(fmt::format("it would have more than {} anchors", most_anchors));
  std::vector<Anchors> readings;
  for (const Placing placing : {Placing::spread, Placing::strided}) {
    if (are_close(placer.place(placing, old), anchors))
      readings.push_back(placer.place(placing, now));
  }
  if (readings.empty()) refuse_for_description("its anchors do not lie on regular grids");
  if (!are_close(readings.front(), readings.back())) {
    int64_t stride = 1;
    for (const AnchorGrids::Level& level : old.levels)
      stride = std::max(stride, old.image.width / level.cells.width);
    refuse_for_description(
        "its anchors do not show where they go in an image that the feature maps do not divide",
        fmt::format("take a height and a width that are multiples of {}", stride));
  }
  return with_anchors(storage, options, readings.front());
}

}  // namespace shaper
