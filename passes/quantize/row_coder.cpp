// The loops are plain and have no branches, so that the compiler turns them into vector
// instructions. That changes no result: maxima and sums are taken over integers, and the few sums
// of floats keep a fixed number of partial sums.

#include "passes/quantize/row_coder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "passes/evaluate/eigen.h"

namespace shaper::quantize {
namespace {

/// Weights are rounded in fixed point, with this many bits below a step.
constexpr int fraction_bits = 10;
constexpr int32_t whole_step = 1 << fraction_bits;
constexpr int32_t half_step = whole_step / 2;
constexpr uint32_t magnitude_bits = 0x7FFFFFFFU;
constexpr size_t partial_sums = 32;
/// Beside this, a float has the steps of a subnormal FLOAT16.
constexpr float subnormal_rounder = 0.5F;
/// The scales that are tried for a block, as shares of the least that clips no weight.
constexpr size_t tries = 8;
constexpr std::array<float, tries> shares{1.03F, 1, 0.97F, 0.94F, 0.91F, 0.88F, 0.85F, 0.82F};

#ifdef __x86_64__
/// Compiles the loop a second time, for the processors of the last ten years.
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(const auto loop) { return loop(); }
auto vectorized(const auto& loop) {
  return __builtin_cpu_supports("avx2") ? with_avx2(loop) : loop();
}
#else
auto vectorized(const auto& loop) { return loop(); }
#endif

/// Positive floats are in the same order as these, with the infinite and NaN last.
constexpr int32_t bits_of(float value) { return std::bit_cast<int32_t>(value); }

int32_t magnitude_of(float value) {
  return static_cast<int32_t>(std::bit_cast<uint32_t>(value) & magnitude_bits);
}

// Those of the standard library return references, which keeps some loops from being vectorised.
int32_t larger(int32_t a, int32_t b) { return a > b ? a : b; }
int32_t smaller(int32_t a, int32_t b) { return a < b ? a : b; }
int32_t clamped(int32_t value, int32_t low, int32_t high) {
  return smaller(larger(value, low), high);
}

int32_t in_fractions(float steps, int32_t low, int32_t high) {
  return clamped(static_cast<int32_t>(steps), low * whole_step, high * whole_step);
}

int32_t nearest(int32_t fractions) { return (fractions + half_step) >> fraction_bits; }

void round_run(const float* __restrict weights, size_t count, float scale, int32_t low,
               int32_t high, int32_t* __restrict integers, int32_t* __restrict rests) {
  const float inverse = whole_step / scale;
  for (size_t i = 0; i < count; ++i) {
    const int32_t exact = in_fractions(weights[i] * inverse, low, high);
    integers[i] = nearest(exact);
    rests[i] = exact - nearest(exact) * whole_step;
  }
}

/// The next scale with 8 significant bits that FLOAT16 holds. XNNPACK keeps no more than those.
float storable_scale(float scale) {
  constexpr int32_t dropped = 0xFFFF;
  const int32_t normal = (bits_of(scale) + dropped) & ~dropped;
  const int32_t subnormal = bits_of((scale + 0x1.01p-25F + subnormal_rounder) - subnormal_rounder);
  return std::bit_cast<float>(bits_of(scale) < bits_of(0x1p-17F) ? subnormal : normal);
}

/// The sum of squared errors for each of the scales, which have a lane each.
void try_scales(const float* __restrict weights, const float* __restrict importance,
                const float* __restrict scales, float* __restrict losses) {
  // Beside this, a float's bits count whole numbers.
  constexpr float rounder = 0x1.8p23F;
  std::array<float, tries> inverses{};
  std::array<float, tries> sums{};
  for (size_t i = 0; i < tries; ++i) inverses[i] = 1 / scales[i];
  for (size_t at = 0; at < block_size; ++at) {
#pragma GCC unroll 1
    for (size_t i = 0; i < tries; ++i) {
      const float steps = weights[at] * inverses[i];
      const int32_t rounded =
          clamped(bits_of(steps + rounder), bits_of(rounder - 8), bits_of(rounder + 7));
      const float error = std::bit_cast<float>(rounded) - rounder - steps;
      sums[i] += error * error * importance[at];
    }
  }
  for (size_t i = 0; i < tries; ++i) losses[i] = sums[i] * scales[i] * scales[i];
}

size_t index_of_least(const float* losses) {
  constexpr int32_t index_bits = tries - 1;
  int32_t least = INT32_MAX;
  for (int32_t i = 0; i <= index_bits; ++i)
    least = smaller(least, (bits_of(losses[i]) & ~index_bits) | i);
  return static_cast<size_t>(least & index_bits);
}

/// The least that takes the block into -8 to 7.
float unclipped_scale(const float* weights) {
  int32_t most = 0;
#pragma GCC unroll 1
  for (size_t i = 0; i < block_size; ++i) {
    most =
        larger(most, larger(bits_of(weights[i] * (1.0F / 7)), bits_of(weights[i] * (-1.0F / 8))));
  }
  return std::bit_cast<float>(most);
}

}  // namespace

RowCoder::RowCoder(const RowFormat& format)
    : format_(format), weights_(format.length), integers_(format.length), rests_(format.length) {}

float RowCoder::load(Bytes row) {
  return vectorized([from = row.data(), to = weights_.data(), count = weights_.size(),
                     factors = std::span(format_.factors)] {
    int32_t most = 0;
    const auto take = [&](size_t i, float weight) {
      to[i] = weight;
      most = larger(most, magnitude_of(weight));
    };
    if (factors.empty()) {
      for (size_t i = 0; i < count; ++i) take(i, shaper::load<float>(from + i * sizeof(float)));
    } else {
      for (size_t i = 0; i < count; ++i)
        take(i, shaper::load<float>(from + i * sizeof(float)) * factors[i]);
    }
    return std::bit_cast<float>(most);
  });
}

// Each step runs over all blocks, so that the processor can work on several at once.
std::span<const float> RowCoder::find_block_scales(std::span<const float> importance) {
  const size_t blocks = format_.scales();
  scales_.resize(blocks);
  tried_.resize(2 * blocks * tries);
  vectorized([=, weights = weights_.data(), scales = scales_.data(), tried = tried_.data()] {
    float* losses = tried + blocks * tries;
    for (size_t block = 0; block < blocks; ++block)
      scales[block] = unclipped_scale(weights + block * block_size);
    if (importance.empty()) {
      for (size_t block = 0; block < blocks; ++block) scales[block] = storable_scale(scales[block]);
      return;
    }
    for (size_t block = 0; block < blocks; ++block) {
      for (size_t i = 0; i < tries; ++i)
        tried[block * tries + i] = storable_scale(scales[block] * shares[i]);
    }
    for (size_t block = 0; block < blocks; ++block) {
      try_scales(weights + block * block_size, &importance[block * block_size],
                 tried + block * tries, losses + block * tries);
    }
    for (size_t block = 0; block < blocks; ++block)
      scales[block] = tried[block * tries + index_of_least(losses + block * tries)];
  });
  return scales_;
}

void RowCoder::round(const RowScales& all, size_t row) {
  scales_.resize(format_.scales());
  if (format_.has_blocks) {
    const uint8_t* halves = &all.halves[row * scales_.size() * sizeof(uint16_t)];
    for (size_t i = 0; i < scales_.size(); ++i)
      scales_[i] = kernels::from_half(shaper::load<uint16_t>(halves + i * sizeof(uint16_t)));
  } else {
    scales_[0] = all.floats[all.floats.size() == 1 ? 0 : row];
  }
  vectorized([&, scales = scales_.data()] {
    if (!format_.has_blocks) {
      round_run(weights_.data(), weights_.size(), scales[0], -127, 127, integers_.data(),
                rests_.data());
    } else {
      for (size_t first = 0; first < weights_.size(); first += block_size) {
        round_run(&weights_[first], block_size, scales[first / block_size], -8, 7,
                  &integers_[first], &rests_[first]);
      }
    }
    if (!format_.is_summed) return;
    if (format_.taps > 1) cancel_within_windows();
    cancel_along_row();
  });
}

// Neighbouring pixels are alike, so what counts is the sum of a window's errors. Rounds its closest
// calls the other way until that is under half a step.
void RowCoder::cancel_within_windows() {
  constexpr int most_rounds = 16;
  const size_t channels = weights_.size() / format_.taps;
  window_rests_.assign(channels, 0);
  signs_.resize(channels);
  closest_.resize(channels);
  int32_t* __restrict sums = window_rests_.data();
  int32_t* __restrict signs = signs_.data();
  int32_t* __restrict closest = closest_.data();
  const auto for_each_weight = [&](const auto& visit) {
    for (size_t first = 0; first < weights_.size(); first += channels) {
      int32_t* __restrict rests = &rests_[first];
      int32_t* __restrict integers = &integers_[first];
      for (size_t i = 0; i < channels; ++i) visit(i, rests[i], integers[i]);
    }
  };
  for_each_weight([&](size_t i, int32_t rest, int32_t /*integer*/) { sums[i] += rest; });
  for (int round = 0; round < most_rounds; ++round) {
    int32_t any = 0;
    for (size_t i = 0; i < channels; ++i) {
      signs[i] =
          static_cast<int32_t>(sums[i] > half_step) - static_cast<int32_t>(sums[i] < -half_step);
      closest[i] = 1;
      any |= signs[i];
    }
    if (any == 0) return;
    for_each_weight([&](size_t i, int32_t rest, int32_t /*integer*/) {
      closest[i] = larger(closest[i], rest * signs[i]);
    });
    for_each_weight([&](size_t i, int32_t& rest, int32_t& integer) {
      const int32_t move = signs[i] & -static_cast<int32_t>(rest * signs[i] == closest[i]);
      integer += move;
      rest -= move * whole_step;
      sums[i] -= move * whole_step;
      signs[i] -= move;
    });
  }
}

// Inputs seldom have a mean of zero, so the sum of all errors counts too. Sorting the closest calls
// would take longer than all the rest, so this takes the first that are close enough.
void RowCoder::cancel_along_row() {
  constexpr size_t chunk = 32;
  const std::span<const int32_t> sums = format_.taps > 1 ? window_rests_ : rests_;
  const int64_t total = std::accumulate(sums.begin(), sums.end(), int64_t{0});
  const int32_t sign = total < 0 ? -1 : 1;
  int64_t moves = (total * sign + half_step - 1) / whole_step;
  const int32_t least = format_.taps > 1 ? 0 : half_step / 2;
  for (int32_t bar = half_step + 1; moves > 0 && bar > least;) {
    // The sums are spread evenly over a step.
    const int64_t lowering = 1 + (moves + 1) * whole_step / std::ssize(sums);
    bar = static_cast<int32_t>(std::max<int64_t>(bar - lowering, least));
    for (size_t first = 0; first < sums.size() && moves > 0; first += chunk) {
      const size_t end = std::min(first + chunk, sums.size());
      if (end - first == chunk) {
        int32_t most = 0;
#pragma GCC unroll 1
        for (size_t i = 0; i < chunk; ++i) most = larger(most, sums[first + i] * sign);
        if (most <= bar) continue;
      }
      for (size_t i = first; i < end && moves > 0; ++i) {
        if (sums[i] * sign > bar && round_other_way(i, sign)) --moves;
      }
    }
  }
}

bool RowCoder::round_other_way(size_t channel, int32_t sign) {
  const size_t channels = weights_.size() / format_.taps;
  size_t best = channel;
  for (size_t at = channel + channels; at < weights_.size(); at += channels) {
    if (rests_[at] * sign > rests_[best] * sign) best = at;
  }
  if (rests_[best] * sign <= 0) return false;
  integers_[best] += sign;
  rests_[best] -= sign * whole_step;
  if (format_.taps > 1) window_rests_[channel] -= sign * whole_step;
  return true;
}

std::span<const float> RowCoder::errors() {
  errors_.resize(weights_.size());
  vectorized([scales = std::span(scales_), run = weights_.size() / scales_.size(),
              errors = errors_.data(), integers = integers_.data(), weights = weights_.data()] {
    for (size_t block = 0; block < scales.size(); ++block) {
      const float scale = scales[block];
      for (size_t i = block * run; i < (block + 1) * run; ++i)
        errors[i] = static_cast<float>(integers[i]) * scale - weights[i];
    }
  });
  return errors_;
}

void RowCoder::store(std::span<uint8_t> to) const {
  vectorized([to, integers = integers_.data(), is_packed = format_.has_blocks] {
    if (is_packed) {
      for (size_t i = 0; i < to.size(); ++i)
        to[i] = static_cast<uint8_t>((integers[2 * i] & 0xF) | (integers[2 * i + 1] << 4));
    } else {
      for (size_t i = 0; i < to.size(); ++i) to[i] = static_cast<uint8_t>(integers[i]);
    }
  });
}

float dot(std::span<const float> a, std::span<const float> b) {
  return vectorized([a, b] {
    std::array<float, partial_sums> sums{};
    size_t at = 0;
    for (; at + partial_sums <= a.size(); at += partial_sums) {
      for (size_t i = 0; i < partial_sums; ++i) sums[i] += a[at + i] * b[at + i];
    }
    float total = std::accumulate(sums.begin(), sums.end(), 0.0F);
    for (; at < a.size(); ++at) total += a[at] * b[at];
    return total;
  });
}

void add_squares(std::span<const float> row, float factor, std::span<float> sums) {
  vectorized([=] {
    for (size_t i = 0; i < row.size(); ++i) sums[i] += factor * row[i] * row[i];
  });
}

// As `kernels::to_half`, which has branches.
void to_halves(Bytes floats, std::span<uint8_t> halves) {
  constexpr uint32_t rebias = (127U - 15U) << 23U;
  constexpr auto least_normal = std::bit_cast<uint32_t>(0x1p-14F);
  vectorized([=] {
    for (size_t i = 0; i < halves.size() / sizeof(uint16_t); ++i) {
      const auto bits = load<uint32_t>(floats.data() + i * sizeof(float));
      const uint32_t magnitude = bits & magnitude_bits;
      const uint32_t normal = (magnitude - rebias + 0xFFFU + ((magnitude >> 13U) & 1U)) >> 13U;
      const auto subnormal =
          static_cast<uint32_t>(bits_of(std::bit_cast<float>(magnitude) + subnormal_rounder) -
                                bits_of(subnormal_rounder));
      const uint32_t is_small = 0U - static_cast<uint32_t>(magnitude < least_normal);
      const uint32_t half = (is_small & subnormal) | (~is_small & normal) | (bits >> 31U << 15U);
      shaper::store(halves.data() + i * sizeof(uint16_t), static_cast<uint16_t>(half));
    }
  });
}

}  // namespace shaper::quantize
