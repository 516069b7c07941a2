#pragma once

// The formulas that a table may follow. Each takes a block without its repeats, and gives nothing
// unless it reproduces every element.

#include <optional>

#include "ir/support/diagnostics.h"
#include "passes/resize/constants/expression.h"

namespace shaper::resize::tables {

/// The table depends on its size in a way that it does not tell, so that a cut would be wrong too.
/// The message continues a sentence about the table.
class Doubt : public Fault {
 public:
  using Fault::Fault;
};

/// How uncertain the frequency of a sinusoid is.
struct Drift {
  size_t axis = 0;
  double frequency = 0;
  double error = 0;
  bool is_cosine = false;
};

enum class Pattern : uint8_t { fill, mean, range, mask, relative_positions, sinusoid };

struct Fit {
  Pattern pattern = Pattern::fill;
  Expression expression;
  double amplitude = 0;  ///< Of a sinusoid.
  std::vector<Drift> drifts;
};

/// One number, `1/n`, throughout.
std::optional<Fit> fit_mean(const Block& block);
/// A function of `j - i`: triangular and banded masks, and ALiBi.
std::optional<Fit> fit_band(const Block& block);
/// Affine along each axis that changes.
std::optional<Fit> fit_range(const Block& block);
/// `cos(i*w)` and `sin(i*w)`, with a frequency for each line.
std::optional<Fit> fit_sinusoid(const Block& block);

/// Whether it is a window function, or a sinusoid whose period comes from the size of its axis.
bool is_tied_to_size(const Block& block);

}  // namespace shaper::resize::tables
