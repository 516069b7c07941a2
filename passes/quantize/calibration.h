#pragma once

// What runs on samples have shown, as the model stores it.
//
// A tensor has its range in its own quantisation table. The rest is in one entry of the metadata:
// the clipped range under the whole one, and the statistics of a layer's input channels under a
// checksum of the layer's weights. So they outlast new names and indices, and lapse when a rewrite
// changes what they describe.

#include <map>
#include <span>
#include <vector>

#include "ir/tensor/quantization.h"
#include "passes/quantize/layers.h"

namespace shaper::quantize {

inline constexpr std::string_view calibration_name = "circle_shaper_calibration";

/// For each place along a tensor's last axis.
struct ChannelStatistics {
  std::vector<float> means;
  std::vector<float> mean_squares;
};

using Clippings = std::map<std::pair<float, float>, RealRange>;

struct Probe {
  ValueRef tensor;
  size_t channels = 0;  ///< 0 if only its range is wanted.
};

struct Observation {
  ValueRef tensor;
  RealRange range;
  RealRange clipped;
  ChannelStatistics channels;
};

/// The tensors that a run is to observe.
std::vector<Probe> probes_of(const Module& module);

/// Stores them in place of what was known of the same tensors.
void record(Module& module, std::span<const Observation> observations);

class Calibration {
 public:
  explicit Calibration(const Module& module);

  /// Of the inputs of their layers; null if there are none.
  [[nodiscard]] const ChannelStatistics* find(const Weights& weights) const;
  /// The range of least error in 8 bits, for a tensor that has this one.
  [[nodiscard]] RealRange clipped(RealRange range) const;

 private:
  friend void record(Module& module, std::span<const Observation> observations);

  const Module& module_;
  Clippings clippings_;
  std::map<uint32_t, ChannelStatistics> by_checksum_;
};

}  // namespace shaper::quantize
