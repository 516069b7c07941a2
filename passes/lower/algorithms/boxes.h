#pragma once

#include "passes/lower/forms.h"

namespace shaper::lower {

/// Boxes whose sides lie along the axes.
class Boxes {
 public:
  /// Their least and their greatest corners, each `[2, boxes]`.
  Boxes(Patch& patch, Tensor low, Tensor high);

  /// The intersection over union of each box with the one at `place`, `[boxes, 1]`. It is 0 for a
  /// box without an area. The steps are those of LiteRT's kernels, and so round as theirs do.
  [[nodiscard]] Tensor overlaps(Tensor place) const;

 private:
  [[nodiscard]] Tensor area_between(Tensor low, Tensor high) const;

  Patch& patch_;
  Tensor low_;
  Tensor high_;
  Tensor areas_;
};

/// The first two and the next two columns of a matrix, each as `[2, rows]`.
std::pair<Tensor, Tensor> column_pairs(Patch& patch, Tensor rows);

}  // namespace shaper::lower
