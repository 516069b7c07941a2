#pragma once

#include <functional>
#include <memory>

#include "passes/resize/constants/block.h"

namespace shaper::resize::tables {

/// The elements of a block of any size. It can be evaluated, or made into operators.
struct Expression {
  enum class Kind : uint8_t {
    numbers,
    index,
    size,
    formula,
    add,
    multiply,
    divide,
    maximum,
    minimum,
    floor,
    root,
    logarithm,
    cosine,
    single,  ///< Rounded to FLOAT32.
    choice,  ///< `a >= b ? c : d`.
    lookup,  ///< The element of `table` at a place.
  };

  Kind kind = Kind::numbers;
  size_t axis = 0;  ///< Of an index or a size.
  Dim formula;
  Counts counts;  ///< Of the numbers, which broadcast. Empty for a single one.
  std::vector<double> values;
  std::shared_ptr<const std::vector<double>> table;
  std::vector<Expression> operands;

  static Expression number(double value) { return {.values = {value}}; }
  static Expression numbers(Counts counts, std::vector<double> values);
  static Expression index(size_t axis) { return {.kind = Kind::index, .axis = axis}; }
  static Expression size(size_t axis) { return {.kind = Kind::size, .axis = axis}; }
  /// A number, or a formula of the inputs' dynamic sizes.
  static Expression of(Dim dim);
  static Expression of(Kind kind, std::vector<Expression> operands) {
    return {.kind = kind, .operands = std::move(operands)};
  }

  bool operator==(const Expression& other) const;
  [[nodiscard]] bool is(double value) const { return values.size() == 1 && values[0] == value; }
  [[nodiscard]] bool contains(Kind wanted) const;
  /// With `index` in place of the index along an axis.
  [[nodiscard]] Expression with_index(size_t along, const Expression& index) const;
  /// All elements of a block of these sizes, in row-major order. It must contain no formula.
  [[nodiscard]] std::vector<double> evaluate(const Counts& sizes) const;
};

// These leave out zeros and ones.
Expression operator+(Expression a, Expression b);
Expression operator-(Expression a, Expression b);
Expression operator*(Expression a, Expression b);
Expression operator/(Expression a, Expression b);
Expression operator+(Expression a, double b);
Expression operator-(Expression a, double b);
Expression operator*(Expression a, double b);
Expression maximum(Expression a, Expression b);
Expression minimum(Expression a, Expression b);
/// `a >= b ? then : otherwise`.
Expression at_least_else(Expression a, Expression b, Expression then, Expression otherwise);
Expression floored(Expression a);
Expression clamped(Expression a, double low, Expression high);

/// Reads the old elements of a block at other places.
class Lookup {
 public:
  explicit Lookup(const Block& block);
  /// `places` has an index for some axes. Along the others, each element stays where it is.
  Expression operator()(const std::vector<std::pair<size_t, Expression>>& places) const;

 private:
  Counts counts_;
  std::shared_ptr<const std::vector<double>> table_;
};

/// Whether it gives the block's elements at the old sizes.
bool reproduces(const Expression& expression, const Block& block, double tolerance = 0);

/// One coefficient of each line.
template <class Fit, class Member>
Expression coefficients(const Lines& lines, const std::vector<Fit>& fits, Member member) {
  std::vector<double> values;
  values.reserve(fits.size());
  for (const Fit& fit : fits) values.push_back(std::invoke(member, fit));
  return Expression::numbers(lines.counts(), std::move(values));
}

}  // namespace shaper::resize::tables
