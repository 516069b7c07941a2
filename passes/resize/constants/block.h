#pragma once

// The elements of a constant, as the search for its formula sees them.

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "ir/handles.h"
#include "passes/resize/solver/length.h"

namespace shaper::resize::tables {

/// A Length without its new size, so that one formula serves all sizes that are tried.
struct Axis {
  size_t old = 0;
  /// Its place in a list of new sizes. Axes of equal old and equal new sizes share one.
  size_t size = 0;
  bool changes = false;
  bool is_centred = false;
  bool counts_blocks = false;        ///< It was the outer part of an axis whose inner part stays.
  std::optional<size_t> input_axis;  ///< The one that it follows.
  Length::Kind kind = Length::Kind::plain;
  std::vector<Axis> parts;

  bool operator==(const Axis& other) const;
};

using Axes = std::vector<Axis>;
using Counts = std::vector<size_t>;

Counts old_counts(const Axes& axes);
Dims dims_of_counts(const Counts& counts);
Dims new_dims(const Axes& axes, const Dims& sizes);
size_t count_of(std::span<const size_t> counts);
/// Steps to the next index in row-major order. False after the last.
bool advance(Counts& index, const Counts& counts);
/// Where an element lies in an array that is repeated along its axes of size 1.
size_t broadcast_offset(const Counts& index, const Counts& counts);

/// The relative error of a number that a few steps have worked out in FLOAT32.
inline constexpr double single_rounding = 0x1p-22;

/// How far a stored element may be from the number that it stands for.
struct Precision {
  double relative = 0;
  double step = 0;

  [[nodiscard]] bool is_exact() const { return relative == 0 && step == 0; }
  [[nodiscard]] double at(double magnitude) const { return relative * std::abs(magnitude) + step; }
  /// For a whole line. Within a step, one that rises by a step or two would fit any formula.
  [[nodiscard]] double along(std::span<const double> line) const {
    const auto [least, most] = std::ranges::minmax(line);
    return relative * std::max(-least, most) + std::min(step, (most - least) / 4);
  }
  [[nodiscard]] bool matches(double stored, double number) const {
    return std::abs(stored - number) <= at(number);
  }
};
Precision precision_of(Tensor table);

/// Like `==`, but a NaN is the same as another.
inline bool is_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

inline bool is_uniform(std::span<const double> values) {
  return std::ranges::all_of(values, [&](double value) { return is_same(value, values[0]); });
}

struct Block {
  Axes axes;
  /// The old sizes, or 1 along an axis whose repeats are left out.
  Counts counts;
  std::vector<double> values;
  Precision precision;
  bool is_boolean = false;

  [[nodiscard]] size_t stride(size_t axis) const {
    return count_of(std::span(counts).subspan(axis + 1));
  }
  /// The axes that change and have data along them.
  [[nodiscard]] Counts varying_axes() const;
  [[nodiscard]] bool repeats_along(size_t axis) const;
  [[nodiscard]] Block section(size_t axis, size_t begin, size_t count) const;
};

/// The elements of a plain constant, along axes that do not change. Nothing if they are no numbers.
std::optional<Block> block_of(Tensor constant);

/// A block taken apart into lines, or planes, that run along some axes. Each has its own
/// coefficients in a formula.
class Lines {
 public:
  Lines(const Block& block, const Counts& along);

  [[nodiscard]] size_t size() const { return starts_.size(); }
  /// The block's counts, with 1 along the lines.
  [[nodiscard]] const Counts& counts() const { return counts_; }
  /// The elements of one, in row-major order.
  [[nodiscard]] std::vector<double> operator[](size_t line) const;

 private:
  const Block& block_;
  Counts counts_;
  Counts starts_;
  Counts offsets_;
};

}  // namespace shaper::resize::tables
