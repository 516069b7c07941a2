#include "passes/quantize/calibration.h"

#include <cmath>
#include <limits>

#include "ir/support/zip.h"
#include "passes/metadata/entries.h"

// The entry is a list of 32-bit words:
//
//     the version
//     the number of clipped ranges, and for each: min, max, clipped min, clipped max
//     for each array of weights: its checksum, the number of channels, their means, their mean
//     squares

namespace shaper::quantize {
namespace {

constexpr uint32_t calibration_version = 1;
constexpr size_t word = sizeof(uint32_t);

/// Of pieces all over the weights, so that it takes the same time for any size.
uint32_t checksum_of(const Module& module, const Weights& weights) {
  constexpr size_t pieces = 8;
  constexpr size_t piece_size = 1024;
  const Bytes data = weights.stored.buffer();
  const size_t stride = std::max(piece_size, data.size() / pieces);
  auto checksum = static_cast<uint32_t>(data.size());
  std::vector<uint8_t> scratch;
  for (size_t at = 0; at < data.size(); at += stride) {
    const Bytes piece =
        module.source->peek(data.subspan(at, std::min(piece_size, data.size() - at)), scratch);
    checksum = shaper::checksum_of(piece, checksum);
  }
  return checksum;
}

bool are_usable(const ChannelStatistics& statistics, size_t channels) {
  const auto fits = [&](const std::vector<float>& list) {
    return list.size() == channels &&
           std::ranges::all_of(list, [](float each) { return std::isfinite(each); });
  };
  return fits(statistics.means) && fits(statistics.mean_squares);
}

/// The average over the layers that share the weights.
std::optional<ChannelStatistics> pooled(const Weights& weights,
                                        const std::map<ValueRef, const Observation*>& seen) {
  const size_t channels = weights.channels();
  ChannelStatistics sum{std::vector<float>(channels), std::vector<float>(channels)};
  float count = 0;
  for (const Layer& layer : weights.layers) {
    const auto found = layer.mixes_all_channels() ? seen.find(layer.input().ref()) : seen.end();
    if (found == seen.end() || !are_usable(found->second->channels, channels)) continue;
    const auto& [means, mean_squares] = found->second->channels;
    ++count;
    for (size_t i = 0; i < channels; ++i) {
      sum.means[i] += (means[i] - sum.means[i]) / count;
      sum.mean_squares[i] += (mean_squares[i] - sum.mean_squares[i]) / count;
    }
  }
  return count > 0 ? std::optional(std::move(sum)) : std::nullopt;
}

/// Among scores, the rare large values are the ones that count.
bool may_clip(const Module& module, ValueRef tensor) {
  const auto picks_the_best = [&](const Use& use) {
    const OpCode code = module[tensor.graph][use.node].code;
    return code == OpCode::SOFTMAX || code == OpCode::ARG_MAX || code == OpCode::TOPK_V2;
  };
  return !module[tensor].is_output() && std::ranges::none_of(module[tensor].uses, picks_the_best);
}

Bytes serialized(Storage& storage, const Clippings& clippings,
                 const std::map<uint32_t, ChannelStatistics>& all) {
  std::vector<uint32_t> words{calibration_version, static_cast<uint32_t>(clippings.size())};
  const auto add_floats = [&](const std::vector<float>& list) {
    for (const float each : list) words.push_back(std::bit_cast<uint32_t>(each));
  };
  for (const auto& [whole, clipped] : clippings)
    add_floats({whole.first, whole.second, clipped.min, clipped.max});
  for (const auto& [checksum, statistics] : all) {
    words.insert(words.end(), {checksum, static_cast<uint32_t>(statistics.means.size())});
    add_floats(statistics.means);
    add_floats(statistics.mean_squares);
  }
  return storage.keep(bytes_of(words));
}

}  // namespace

Calibration::Calibration(const Module& module) : module_(module) {
  const Metadata* entry = module.find_metadata(calibration_name);
  if (entry == nullptr) return;
  Bytes rest = module.read(entry->buffer);
  const auto take = [&](size_t words) {
    if (words > rest.size() / word)
      fail("its metadata {} is cut short\n  hint: calibrate the original again", calibration_name);
    return std::exchange(rest, rest.subspan(words * word)).data();
  };
  const auto take_floats = [&](size_t count) {
    const uint8_t* start = take(count);
    std::vector<float> floats(count);
    for (size_t i = 0; i < count; ++i) floats[i] = load<float>(start + i * word);
    return floats;
  };
  if (const auto version = load<uint32_t>(take(1)); version != calibration_version)
    fail("its metadata {} has version {}, which needs a later release", calibration_name, version);
  for (auto left = load<uint32_t>(take(1)); left > 0; --left) {
    const std::vector<float> ends = take_floats(4);
    if (ends[0] <= ends[2] && ends[2] <= ends[3] && ends[3] <= ends[1])
      clippings_[{ends[0], ends[1]}] = {ends[2], ends[3]};
  }
  while (!rest.empty()) {
    ChannelStatistics& statistics = by_checksum_[load<uint32_t>(take(1))];
    const auto channels = load<uint32_t>(take(1));
    statistics.means = take_floats(channels);
    statistics.mean_squares = take_floats(channels);
  }
}

const ChannelStatistics* Calibration::find(const Weights& weights) const {
  if (by_checksum_.empty()) return nullptr;
  const auto found = by_checksum_.find(checksum_of(module_, weights));
  const bool fits = found != by_checksum_.end() && are_usable(found->second, weights.channels());
  return fits ? &found->second : nullptr;
}

RealRange Calibration::clipped(RealRange range) const {
  const auto found = clippings_.find({range.min, range.max});
  return found == clippings_.end() ? range : found->second;
}

std::vector<Probe> probes_of(const Module& module) {
  std::map<ValueRef, size_t> channels;
  for (const Weights& weights : find_weights(module)) {
    for (const Layer& layer : weights.layers) {
      if (layer.mixes_all_channels()) channels[layer.input().ref()] = weights.channels();
    }
  }
  std::vector<Probe> probes;
  for (const GraphId graph : module.graph_ids()) {
    for (const ValueId id : module[graph].value_ids()) {
      const Tensor tensor(module, {graph, id});
      if (tensor.is_float() && !tensor.is_quantized() && !constant_behind(tensor) &&
          tensor.is_computed())
        probes.push_back({tensor.ref(), channels[tensor.ref()]});
    }
  }
  return probes;
}

void record(Module& module, std::span<const Observation> observations) {
  constexpr float largest = std::numeric_limits<float>::max();
  std::map<ValueRef, const Observation*> seen;
  const Calibration known(module);
  Clippings clippings;
  for (const Observation& each : observations) {
    seen[each.tensor] = &each;
    // Tensors with one range, such as those of a RELU6, get the widest.
    const RealRange clipped = may_clip(module, each.tensor) ? each.clipped : each.range;
    RealRange& kept =
        clippings.try_emplace({each.range.min, each.range.max}, clipped).first->second;
    kept = joined(kept, clipped);
    const RealRange finite{std::clamp(each.range.min, -largest, largest),
                           std::clamp(each.range.max, -largest, largest)};
    module[each.tensor.graph].set_extras(
        each.tensor.value, Quantization(module[each.tensor]).with_range(module.storage, finite));
  }
  clippings.insert(known.clippings_.begin(), known.clippings_.end());
  std::erase_if(clippings, [](const auto& each) {
    return each.first == std::pair(each.second.min, each.second.max);
  });
  std::map<uint32_t, ChannelStatistics> all;
  for (const Weights& weights : find_weights(module)) {
    if (auto statistics = pooled(weights, seen)) {
      all[checksum_of(module, weights)] = std::move(*statistics);
    } else if (const ChannelStatistics* old = known.find(weights)) {
      all[checksum_of(module, weights)] = *old;
    }
  }
  set_metadata(module, calibration_name, serialized(module.storage, clippings, all));
}

}  // namespace shaper::quantize
