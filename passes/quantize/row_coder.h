#pragma once

// All the loops over single weights. They give the same bytes on every processor, with or without
// vector instructions.

#include <cstdint>
#include <span>
#include <vector>

#include "ir/support/bytes.h"

namespace shaper::quantize {

/// How many INT4 weights share a scale. XNNPACK takes any multiple of this.
inline constexpr size_t block_size = 32;

/// How the rows of one array of weights become integers.
struct RowFormat {
  size_t length = 0;
  /// A filter's row is this many runs, each with a weight for every input channel.
  size_t taps = 1;
  /// INT4 with a scale for each block, or else INT8 with one for the row.
  bool has_blocks = false;
  /// Whether a row is summed over, so that its rounding errors can cancel.
  bool is_summed = false;
  /// The row is first multiplied by these, unless there are none.
  std::vector<float> factors{};

  [[nodiscard]] size_t scales() const { return has_blocks ? length / block_size : 1; }
  [[nodiscard]] size_t bytes() const { return has_blocks ? length / 2 : length; }
};

/// The scales of all rows, as the file has them.
struct RowScales {
  Bytes halves;               ///< Of blocks,
  std::vector<float> floats;  ///< or else of each row, or one for all.
};

/// Works on one row at a time, in one thread.
class RowCoder {
 public:
  explicit RowCoder(const RowFormat& format);

  /// Takes a row of FLOAT32, and returns its largest magnitude. That is finite only if all are.
  float load(Bytes row);
  [[nodiscard]] std::span<const float> weights() const { return weights_; }
  /// For each block, a scale that FLOAT16 holds. With an `importance` for each weight, it may clip
  /// some to make the sum of squared errors least.
  std::span<const float> find_block_scales(std::span<const float> importance);

  /// Rounds the row. The two below need that.
  void round(const RowScales& all, size_t row);
  /// What the integers stand for, less the weights.
  std::span<const float> errors();
  void store(std::span<uint8_t> to) const;

 private:
  void cancel_within_windows();
  void cancel_along_row();
  bool round_other_way(size_t channel, int32_t sign);

  const RowFormat& format_;
  std::vector<float> weights_;
  std::vector<float> scales_;
  std::vector<float> tried_;  ///< Scales for each block, and then their losses.
  std::vector<float> errors_;
  std::vector<int32_t> integers_;
  std::vector<int32_t> rests_;         ///< What rounding has taken off, in fractions of a step.
  std::vector<int32_t> window_rests_;  ///< Their sum over the taps of each channel.
  std::vector<int32_t> signs_;
  std::vector<int32_t> closest_;
};

float dot(std::span<const float> a, std::span<const float> b);
/// `sums += factor * row * row`.
void add_squares(std::span<const float> row, float factor, std::span<float> sums);
/// Rounds FLOAT32 to FLOAT16, to the nearest and a tie to the even one. They must be in its range.
void to_halves(Bytes floats, std::span<uint8_t> halves);

}  // namespace shaper::quantize
