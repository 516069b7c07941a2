#pragma once

// A layer's quantised weights, and the other ways to store them.

#include <memory>

#include "passes/edit/patch.h"
#include "passes/evaluate/real_encoding.h"

namespace shaper::lower {

/// The constant second operand of a layer or an EMBEDDING_LOOKUP: integers of at most 8 bits, with
/// a scale for all, for each channel of the result, or for each block of a row. All layers that
/// share weights also share what is made of them.
class QuantizedWeights {
 public:
  /// Throws DeadEnd for other weights.
  QuantizedWeights(Patch& patch, Operator layer);

  /// For each block, row by row. Empty unless the weights are blockwise.
  [[nodiscard]] const std::vector<float>& block_scales() const { return *block_scales_; }

  [[nodiscard]] Tensor as_floats() const;
  /// Whether `as_int8` rounds nothing.
  [[nodiscard]] bool fit_int8() const;
  /// With zero points of 0, and without blocks. A channel that does not fit gets a coarser scale.
  [[nodiscard]] Tensor as_int8() const;
  /// The integers of signed weights, a byte for each and without their scales.
  [[nodiscard]] Tensor unpacked() const;
  /// An INT32 bias of the layer, whose input has this scale, for the weights of `as_int8`.
  [[nodiscard]] Tensor rescaled_bias(Tensor bias, float input_scale) const;

 private:
  /// Reads each integer less its zero point, times the scale of its block if it is asked to.
  struct Reader {
    kernels::RealEncoding steps;
    std::shared_ptr<const std::vector<float>> block_scales;
    size_t block = 1;

    [[nodiscard]] std::vector<float> read(Bytes data, size_t first, size_t count) const;
  };

  void read_block_scales();
  [[nodiscard]] Reader reader() const;
  [[nodiscard]] size_t count() const;
  [[nodiscard]] size_t channels() const;
  /// How many elements in a row belong to one channel.
  [[nodiscard]] size_t run() const;
  /// By how much each channel of `reader` must be divided to fit INT8. Empty if by nothing.
  [[nodiscard]] std::vector<float> divisors() const;
  [[nodiscard]] std::vector<float> int8_scales(const std::vector<float>& divisors) const;
  [[nodiscard]] Bytes rounded(Reader reader, std::vector<float> divisors) const;
  [[nodiscard]] BufferId once(std::string_view what, absl::FunctionRef<Bytes()> make) const;

  Patch* patch_;
  Tensor stored_;
  size_t axis_;  ///< Of the result's channels.
  std::shared_ptr<std::vector<float>> block_scales_ = std::make_shared<std::vector<float>>();
};

/// These two are for INT8 weights whose first axis is that of the channels, and leave out the
/// scales.
std::vector<float> row_sums(Patch& patch, Tensor weights);
/// The largest sum of magnitudes in a row.
double heaviest_row(Patch& patch, Tensor weights);

/// The scale of each of `count` channels.
std::vector<float> channel_scales(Tensor weights, size_t count);

/// A bias of zeros for INT16 data. Not every CONV_2D runs without one.
Tensor zero_sums(Patch& patch, Tensor x, Tensor weights);

}  // namespace shaper::lower
