#pragma once

// How an image input gets its numbers: `(pixel - mean) / deviation`, for pixels from 0 to 255.

#include <optional>
#include <vector>

#include "passes/metadata/description.h"

namespace shaper {

/// Where the axes of an image lie in a tensor of rank 4.
struct ImageAxes {
  size_t height = 1;
  size_t width = 2;
  size_t channels = 3;
};

/// Nothing unless the last axis, or else the second, has 1, 3 or 4 places.
std::optional<ImageAxes> image_axes(const Shape& shape);

/// `x * factor + shift` for each channel, or with one entry for all.
struct ChannelMap {
  struct Line {
    double factor = 1;
    double shift = 0;
  };

  std::vector<Line> lines{1};

  [[nodiscard]] Line at(size_t channel) const { return lines[channel % lines.size()]; }
  [[nodiscard]] ChannelMap inverse() const;
  /// This one, and then `next`.
  [[nodiscard]] ChannelMap then(const ChannelMap& next) const;
};

/// One mean and one deviation for each channel, or for all.
struct Normalization {
  std::vector<float> mean{0};
  std::vector<float> deviation{1};

  [[nodiscard]] bool is_uniform() const;
  /// Whether it is 0/1, and leaves the pixels as they are.
  [[nodiscard]] bool is_raw() const { return is_uniform() && mean[0] == 0 && deviation[0] == 1; }
  /// Whether the lists are equally long, and their numbers finite, with no deviation of 0.
  [[nodiscard]] bool is_valid() const;
  [[nodiscard]] ChannelMap map() const;
  /// What rounding has left of whole numbers becomes those.
  static Normalization from(const ChannelMap& map);
};

/// As `--normalize` takes it.
std::string to_string(const Normalization& normalization);

std::optional<Normalization> stated_normalization(Record port);
/// What the quantisation of a UINT8 input makes of the raw pixels that it is given.
Normalization implied_normalization(const Value& input);
/// The one that the model runs with: MediaPipe gives a UINT8 image raw pixels, whatever is stated.
/// `port` may be absent.
std::optional<Normalization> effective_normalization(Record port, const Value& input);
/// It loses its statistics, which were of other numbers.
Record with_normalization(Storage& storage, Record port, const Normalization& normalization);

}  // namespace shaper
