#include "passes/metadata/normalization.h"

#include <cmath>

#include "ir/tensor/quantization.h"

namespace shaper {
namespace {

bool are_all_equal(const std::vector<float>& numbers) {
  return std::ranges::adjacent_find(numbers, std::not_equal_to{}) == numbers.end();
}

float snapped(double number, double tolerance) {
  const double whole = std::round(number) + 0.0;  // Never -0.
  return static_cast<float>(std::abs(number - whole) <= tolerance ? whole : number);
}

}  // namespace

std::optional<ImageAxes> image_axes(const Shape& shape) {
  if (!shape || shape->size() != 4) return std::nullopt;
  const auto holds_channels = [](Dim size) { return size == 1 || size == 3 || size == 4; };
  if (holds_channels((*shape)[3])) return ImageAxes{};
  if (holds_channels((*shape)[1])) return ImageAxes{.height = 2, .width = 3, .channels = 1};
  return std::nullopt;
}

ChannelMap ChannelMap::inverse() const {
  ChannelMap back = *this;
  for (Line& line : back.lines) line = {1 / line.factor, -line.shift / line.factor};
  return back;
}

ChannelMap ChannelMap::then(const ChannelMap& next) const {
  ChannelMap both{.lines = std::vector<Line>(std::max(lines.size(), next.lines.size()))};
  for (size_t channel = 0; channel < both.lines.size(); ++channel) {
    const auto [factor, shift] = next.at(channel);
    both.lines[channel] = {at(channel).factor * factor, at(channel).shift * factor + shift};
  }
  return both;
}

bool Normalization::is_uniform() const { return are_all_equal(mean) && are_all_equal(deviation); }

bool Normalization::is_valid() const {
  return !mean.empty() && mean.size() == deviation.size() &&
         std::ranges::all_of(mean, [](float x) { return std::isfinite(x); }) &&
         std::ranges::all_of(deviation, [](float x) { return std::isnormal(x); });
}

ChannelMap Normalization::map() const {
  ChannelMap from_pixels{.lines = {}};
  for (size_t channel = 0; channel < mean.size(); ++channel) {
    const double factor = 1.0 / deviation[channel];
    from_pixels.lines.push_back({factor, -mean[channel] * factor});
  }
  return from_pixels;
}

Normalization Normalization::from(const ChannelMap& map) {
  Normalization made{.mean = {}, .deviation = {}};
  for (const auto [deviation, mean] : map.inverse().lines) {
    made.mean.push_back(snapped(mean, 1e-4));
    made.deviation.push_back(snapped(deviation, 1e-6 * std::abs(deviation)));
  }
  return made.is_uniform() ? Normalization{{made.mean[0]}, {made.deviation[0]}} : made;
}

std::string to_string(const Normalization& normalization) {
  return fmt::format("{}/{}", fmt::join(normalization.mean, ","),
                     fmt::join(normalization.deviation, ","));
}

std::optional<Normalization> stated_normalization(Record port) {
  const Record unit = unit_of<meta::NormalizationOptions>(port);
  if (!unit) return std::nullopt;
  const auto mean = items(unit.as<meta::NormalizationOptions>().mean());
  const auto deviation = items(unit.as<meta::NormalizationOptions>().std());
  return Normalization{{mean.begin(), mean.end()}, {deviation.begin(), deviation.end()}};
}

Normalization implied_normalization(const Value& input) {
  const Quantization quantization(input);
  if (!quantization.has_one_scale_and_zero()) return {};
  const double scale = quantization.scales()[0];
  const auto zero_point = static_cast<double>(quantization.zero_points()[0]);
  return Normalization::from({.lines = {{scale, -zero_point * scale}}});
}

std::optional<Normalization> effective_normalization(Record port, const Value& input) {
  std::optional<Normalization> stated = stated_normalization(port);
  const bool is_image = stated || image_axes(known_shape(input));
  if (stated && !stated->is_valid()) stated.reset();
  // MediaPipe refuses one that differs by channel. TFLite's Support Library applies it.
  const bool gets_raw_pixels =
      is_image && known_type(input) == TensorType::UINT8 && (!stated || stated->is_uniform());
  return gets_raw_pixels ? implied_normalization(input) : stated;
}

Record with_normalization(Storage& storage, Record port, const Normalization& normalization) {
  using meta::NormalizationOptions;
  const Record options = storage.record(table_type<NormalizationOptions>(), [&](TableWriter& w) {
    w.bytes(NormalizationOptions::VT_MEAN, bytes_of(normalization.mean));
    w.bytes(NormalizationOptions::VT_STD, bytes_of(normalization.deviation));
  });
  std::vector<Record> units = port.children("process_units");
  std::erase_if(units,
                [](Record unit) { return unit.child("options").is<NormalizationOptions>(); });
  units.push_back(storage.record(table_type<meta::ProcessUnit>(), [&](TableWriter& writer) {
    writer.child(meta::ProcessUnit::VT_OPTIONS, options);
  }));
  return storage.edited(table_type<meta::TensorMetadata>(), port, [&](TableWriter& writer) {
    writer.children(meta::TensorMetadata::VT_PROCESS_UNITS, units);
    writer.omit({meta::TensorMetadata::VT_STATS});
  });
}

}  // namespace shaper
