#pragma once

// Turning one array of weights into a narrower type.
//
// The weights are read twice, and never held: once here, for the scales, and once more whenever the
// new data is read, which for most models is only when it is written.

#include <optional>
#include <vector>

#include "passes/quantize/layers.h"

namespace shaper::quantize {

/// How weights are stored.
enum class Form : uint8_t {
  unchanged,
  halves,     ///< FLOAT16.
  rows,       ///< INT8, with a scale for each output channel.
  one_scale,  ///< INT8, with one for all.
  blocks,     ///< INT4, with a FLOAT16 scale for each block of a row.
};

TensorType type_of(Form form);
/// The output channels, or a table's entries.
size_t row_count(const Weights& weights);
/// With scales and zero points.
uint64_t bytes_in(Form form, const Weights& weights);

/// Each list may be empty. Unless it says otherwise, it has an entry for each input channel.
struct Recipe {
  /// The layers' inputs are multiplied by these, and so the columns of a matrix are divided.
  std::vector<float> balance{};
  /// The mean and the mean square of those multiplied inputs.
  std::vector<float> means{};
  std::vector<float> mean_squares{};
  /// Inputs, before they are multiplied, whose product with the weights is wanted.
  std::vector<std::vector<float>> shifts{};
  std::vector<float> least_scales{};  ///< For each row.
};

struct Encoded {
  Form form = Form::unchanged;
  Bytes data;
  std::vector<float> scales{};  ///< Unless it has blocks.
  Record extras{};              ///< Likewise.
  Bytes block_scales{};
  double decibels = 0;
  /// For each row, what its errors add to a result on average. Empty without `means`.
  std::vector<float> mean_errors{};
  std::vector<std::vector<float>> products{};  ///< For each of `shifts`, and each row.
};

/// Nothing if the weights or their scales are too large or too small for FLOAT16. Fails if they are
/// not finite. `Form::halves` is only for FLOAT32 weights.
std::optional<Encoded> encode(Module& module, const Weights& weights, Form form,
                              const Recipe& recipe);
/// Of the right size and kind, for asking the target. Its numbers mean nothing.
Encoded placeholder(Module& module, const Weights& weights, Form form);

/// For each column of a matrix, the sum of its squares once each row has unit length. Of many rows
/// it takes a sample.
std::vector<float> column_energies(Module& module, const Weights& weights);

}  // namespace shaper::quantize
