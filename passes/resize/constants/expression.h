#pragma once

#include <functional>

#include "passes/resize/constants/block.h"

namespace shaper::resize::tables {

/// The element at any index of a block of any size. It can be evaluated, or made into operators.
struct Expression {
  enum class Kind : uint8_t {
    numbers,
    index,
    size,
    add,
    multiply,
    divide,
    maximum,
    cosine,
    choice,  ///< `a >= b ? c : d`.
  };

  Kind kind = Kind::numbers;
  size_t axis = 0;  ///< Of an index or a size.
  Counts counts;    ///< Of the numbers, which broadcast. Empty for a single one.
  std::vector<double> values;
  std::vector<Expression> operands;

  static Expression number(double value) { return {.values = {value}}; }
  static Expression numbers(Counts counts, std::vector<double> values);
  static Expression index(size_t axis) { return {.kind = Kind::index, .axis = axis}; }
  static Expression size(size_t axis) { return {.kind = Kind::size, .axis = axis}; }
  static Expression of(Kind kind, std::vector<Expression> operands) {
    return {.kind = kind, .operands = std::move(operands)};
  }

  [[nodiscard]] bool is(double value) const { return values.size() == 1 && values[0] == value; }
  [[nodiscard]] bool contains(Kind wanted) const;
  [[nodiscard]] double at(const Counts& position, const Counts& sizes) const;
};

// These leave out zeros and ones.
Expression operator+(Expression a, Expression b);
Expression operator-(Expression a, Expression b);
Expression operator*(Expression a, Expression b);
Expression operator/(Expression a, Expression b);
Expression maximum(Expression a, Expression b);

/// One coefficient of each line.
template <class Fit, class Member>
Expression coefficients(const Lines& lines, const std::vector<Fit>& fits, Member member) {
  std::vector<double> values;
  values.reserve(fits.size());
  for (const Fit& fit : fits) values.push_back(std::invoke(member, fit));
  return Expression::numbers(lines.counts(), std::move(values));
}

}  // namespace shaper::resize::tables
