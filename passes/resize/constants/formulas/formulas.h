#pragma once

// The formulas that a table may follow. Each takes a block without its repeats, and gives those
// that reproduce every element, the likeliest first.

#include <optional>

#include "ir/support/diagnostics.h"
#include "passes/resize/constants/expression.h"

namespace shaper::resize::tables {

/// The table depends on its size in a way that it does not tell, so that a cut would be wrong too.
/// The message continues a sentence about the table.
class TiedToSize : public Fault {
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

/// The sizes of an axis for which a formula holds.
struct SizeLimit {
  size_t axis = 0;
  size_t least = 0;
  std::optional<size_t> most;
};

enum class Pattern : uint8_t {
  fill,
  sizes,
  range,
  mask,
  relative_positions,
  sinusoid,
  distances,
  borders,
  grid,
};

enum class Proof : uint8_t {
  whole,
  if_smaller,  ///< What lies beyond the old sizes is a guess.
  none,
};

struct Fit {
  Pattern pattern = Pattern::fill;
  Expression expression;
  /// As an answer. Pieces of a table take the readings of one name together.
  std::string name;
  std::string meaning;
  Proof proof = Proof::whole;
  /// It says that the numbers are scaled to the size, which two pieces would not both be by chance.
  bool is_normalised = false;
  std::vector<SizeLimit> limits;
  double amplitude = 0;  ///< Of a sinusoid.
  std::vector<Drift> drifts;
};

using Fits = std::vector<Fit>;

/// For a block that repeats along all axes that change.
Fit as_fill(const Block& block);
/// Likewise for a piece of a table, whose numbers may be made of the piece's own sizes.
Fits fit_piece_fill(const Block& block);
/// A function of `j - i`: triangular and banded masks, and ALiBi.
Fits fit_band(const Block& block);
/// Affine along each axis that changes.
Fits fit_range(const Block& block);
/// 1 over such a range of integers, as a running mean needs.
Fits fit_reciprocal(const Block& block);
/// `cos(i*w)` and `sin(i*w)`, with a frequency for each line.
Fits fit_sinusoid(const Block& block);

// These read the old elements again. `is_flattened` says that the axes were parts of one.

/// Along an axis of distances, with 0 in the middle.
Fits fit_centred(const Block& block);
/// Any function of `j - i`, as relative positions are.
Fits fit_distances(const Block& block);
/// A band or a range whose elements are blocks, as in a mask for chunks.
Fits fit_blocks(const Block& block);
/// The same everywhere but near the ends.
Fits fit_borders(const Block& block);
/// Learned values on a grid, which are interpolated.
Fits fit_grid(const Block& block, bool is_flattened);

/// Whether it must come from some formula, and so is not learned.
bool is_smooth(const Block& block);
/// Whether it is a window function, or a sinusoid whose period comes from the size of its axis.
bool is_tied_to_size(const Block& block);

}  // namespace shaper::resize::tables
