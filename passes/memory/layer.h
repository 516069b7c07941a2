#pragma once

// Which rows of its operands an operator needs for some rows of its result. A row is a position
// along any one axis.

#include <optional>
#include <vector>

#include "passes/edit/editor.h"

namespace shaper {

struct Rows {
  int64_t begin = 0;
  int64_t end = 0;

  [[nodiscard]] int64_t count() const { return end - begin; }
  friend bool operator==(Rows, Rows) = default;
};

/// An operator that gives the same bits when it is run on a strip of rows.
struct Layer {
  enum class Kind : uint8_t { row_by_row, valid_window, same_window, padding };

  /// The operator, run on the rows `read`, gives rows that line up with `made`. Those at the ends
  /// may be wrong, where SAME has padded what is no edge.
  struct Strip {
    Rows read;
    Rows made;
  };

  Operator op;
  size_t axis = 0;  ///< Of the result.
  /// For each operand, its axis; nothing for one that is needed whole.
  std::vector<std::optional<size_t>> operand_axes{};
  Kind kind = Kind::row_by_row;
  int64_t rows_in = 0;
  int64_t rows_out = 0;
  int64_t stride = 1;
  int64_t extent = 1;  ///< Of a window.
  int64_t before = 0;  ///< The padding before the first row.
  int64_t macs_per_row = 0;

  /// The least strip in which these rows are right.
  [[nodiscard]] Strip strip_for(Rows needed) const;
};

std::optional<Layer> layer_along(const Editor& editor, Operator op, size_t axis);

}  // namespace shaper
