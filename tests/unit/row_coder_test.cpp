// The loops that quantise weights.

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "passes/evaluate/eigen.h"
#include "passes/quantize/row_coder.h"

namespace shaper::quantize {
namespace {

/// The standard fixes this generator's numbers, but not those of any distribution.
std::vector<float> arbitrary_weights(size_t count) {
  std::mt19937 random(count);
  std::vector<float> weights(count);
  for (float& each : weights) each = static_cast<float>(random() % 20001) * 1e-4F - 1;
  return weights;
}

struct CodedRow {
  std::vector<uint8_t> bytes;  ///< The integers, and then any scales of blocks.
  std::vector<float> errors;
  float step = 0;
};

CodedRow coded(const RowFormat& format, const std::vector<float>& weights) {
  RowCoder coder(format);
  CodedRow row{.bytes = std::vector<uint8_t>(format.bytes()),
               .step = coder.load(bytes_of(weights)) / 127};
  std::vector<uint8_t> halves(format.has_blocks ? 2 * format.scales() : 0);
  if (format.has_blocks)
    to_halves(bytes_of(coder.find_block_scales(std::vector<float>(format.length, 1))), halves);
  coder.round({.halves = halves, .floats = {row.step}}, 0);
  coder.store(row.bytes);
  row.bytes.insert(row.bytes.end(), halves.begin(), halves.end());
  const std::span errors = coder.errors();
  row.errors.assign(errors.begin(), errors.end());
  return row;
}

uint32_t checksum(const std::vector<uint8_t>& bytes) {
  return std::accumulate(bytes.begin(), bytes.end(), 0U,
                         [](uint32_t sum, uint8_t byte) { return sum * 31 + byte; });
}

// Builds with sanitizers leave these loops scalar, and must give what the vector instructions do.
TEST(RowCoder, GivesTheSameBytesInEveryBuild) {
  const std::vector<float> weights = arbitrary_weights(1440);
  std::vector<float> factors = arbitrary_weights(weights.size() + 1);
  factors.pop_back();
  EXPECT_EQ(
      checksum(coded({.length = weights.size(), .taps = 9, .is_summed = true}, weights).bytes),
      160096150U);
  EXPECT_EQ(
      checksum(
          coded(
              {.length = weights.size(), .has_blocks = true, .is_summed = true, .factors = factors},
              weights)
              .bytes),
      1680056958U);
  EXPECT_EQ(std::bit_cast<uint32_t>(dot(weights, factors)), 1044007612U);
}

TEST(RowCoder, ErrorsCancelInEachWindowAndAlongTheRow) {
  for (const size_t channels : {5U, 64U, 333U}) {
    constexpr size_t taps = 9;
    const CodedRow row = coded({.length = taps * channels, .taps = taps, .is_summed = true},
                               arbitrary_weights(taps * channels));
    std::vector<float> windows(channels);
    for (size_t i = 0; i < row.errors.size(); ++i) {
      EXPECT_LT(std::abs(row.errors[i]), row.step);
      windows[i % channels] += row.errors[i] / row.step;
    }
    EXPECT_LT(std::abs(std::accumulate(windows.begin(), windows.end(), 0.0F)), 0.6);
    EXPECT_LT(dot(windows, windows) / static_cast<float>(channels),
              0.25);  // Plain rounding gives 0.75.
  }
}

TEST(RowCoder, BlocksOfAnySizeGetAPositiveScale) {
  for (const float size : {0.0F, 1e-30F, 1e-7F, 1e-5F, 1.0F, 6e4F}) {
    std::vector<float> weights = arbitrary_weights(block_size);
    for (float& each : weights) each *= size;
    const CodedRow row = coded({.length = block_size, .has_blocks = true}, weights);
    const float scale = kernels::from_half(load<uint16_t>(&row.bytes[block_size / 2]));
    EXPECT_GT(scale, 0);
    EXPECT_LT(dot(row.errors, row.errors), block_size * scale * scale / 4) << size;
  }
}

TEST(RowCoder, RoundsToHalvesAsTheEvaluatorDoes) {
  std::vector<float> floats;
  for (uint32_t bits = 0; bits <= std::bit_cast<uint32_t>(65504.0F); bits += 0x800) {
    for (const uint32_t near : {bits, bits + 1, bits | 0x80000000U})
      floats.push_back(std::bit_cast<float>(near));
  }
  std::vector<uint8_t> halves(2 * floats.size());
  to_halves(bytes_of(floats), halves);
  for (size_t i = 0; i < floats.size(); ++i)
    ASSERT_EQ(load<uint16_t>(&halves[2 * i]), kernels::to_half(floats[i])) << floats[i];
}

}  // namespace
}  // namespace shaper::quantize
