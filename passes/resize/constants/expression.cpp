#include "passes/resize/constants/expression.h"

#include <numeric>

namespace shaper::resize::tables {
namespace {

using Kind = Expression::Kind;

/// Elements that repeat along the axes of size 1.
struct Array {
  Counts counts;
  std::vector<double> values;
};

/// Applies `compute` to each place of `counts`, with a getter for the operands' elements there.
template <class Compute>
Array for_each_place(Counts counts, const std::vector<Array>& operands, Compute compute) {
  Array result{.counts = std::move(counts)};
  result.values.resize(count_of(result.counts));
  const size_t run = result.counts.back();
  Counts rows = result.counts;
  rows.back() = 1;
  Counts index(rows.size());
  std::array<const double*, 4> starts{};
  std::array<size_t, 4> steps{};
  for (size_t at = 0; at < result.values.size(); at += run, advance(index, rows)) {
    for (size_t slot = 0; slot < operands.size(); ++slot) {
      starts[slot] = &operands[slot].values[broadcast_offset(index, operands[slot].counts)];
      steps[slot] = operands[slot].counts.back() == 1 ? 0 : 1;
    }
    for (size_t i = 0; i < run; ++i)
      result.values[at + i] = compute([&](size_t slot) { return starts[slot][i * steps[slot]]; });
  }
  return result;
}

/// Each part is computed only along the axes that it depends on.
Array array_of(const Expression& expression, const Counts& sizes) {
  Counts counts(sizes.size(), 1);
  if (expression.kind == Kind::numbers)
    return {expression.counts.empty() ? counts : expression.counts, expression.values};
  if (expression.kind == Kind::size) return {counts, {static_cast<double>(sizes[expression.axis])}};
  if (expression.kind == Kind::index) {
    counts[expression.axis] = sizes[expression.axis];
    std::vector<double> places(sizes[expression.axis]);
    std::iota(places.begin(), places.end(), 0.0);
    return {counts, std::move(places)};
  }
  std::vector<Array> operands;
  for (const Expression& operand : expression.operands) {
    std::ranges::transform(counts, operands.emplace_back(array_of(operand, sizes)).counts,
                           counts.begin(), std::ranges::max);
  }
  const auto each = [&](auto compute) { return for_each_place(counts, operands, compute); };
  switch (expression.kind) {
    case Kind::add: return each([](auto x) { return x(0) + x(1); });
    case Kind::multiply: return each([](auto x) { return x(0) * x(1); });
    case Kind::divide: return each([](auto x) { return x(0) / x(1); });
    case Kind::maximum: return each([](auto x) { return std::max(x(0), x(1)); });
    case Kind::minimum: return each([](auto x) { return std::min(x(0), x(1)); });
    case Kind::floor: return each([](auto x) { return std::floor(x(0)); });
    case Kind::root: return each([](auto x) { return std::sqrt(x(0)); });
    case Kind::logarithm: return each([](auto x) { return std::log(x(0)); });
    case Kind::cosine: return each([](auto x) { return std::cos(x(0)); });
    case Kind::single: return each([](auto x) { return double{static_cast<float>(x(0))}; });
    case Kind::choice: return each([](auto x) { return x(x(0) >= x(1) ? 2 : 3); });
    default: return each([&](auto x) { return expression.table->at(static_cast<size_t>(x(0))); });
  }
}

/// An initializer list would copy them.
Expression binary(Kind kind, Expression a, Expression b) {
  Expression result{.kind = kind};
  result.operands.push_back(std::move(a));
  result.operands.push_back(std::move(b));
  return result;
}

}  // namespace

Expression Expression::numbers(Counts counts, std::vector<double> values) {
  if (is_uniform(values)) return number(values[0]);
  return {.counts = std::move(counts), .values = std::move(values)};
}

bool Expression::contains(Kind wanted) const {
  return kind == wanted ||
         std::ranges::any_of(operands, [&](const Expression& e) { return e.contains(wanted); });
}

Expression Expression::of(Dim dim) {
  if (dim.is_number()) return number(static_cast<double>(dim.offset()));
  return {.kind = Kind::formula, .formula = dim};
}

bool Expression::operator==(const Expression& other) const = default;

Expression Expression::with_index(size_t along, const Expression& index) const {
  if (kind == Kind::index && axis == along) return index;
  Expression copy = *this;
  for (Expression& operand : copy.operands) operand = operand.with_index(along, index);
  return copy;
}

std::vector<double> Expression::evaluate(const Counts& sizes) const {
  const Counts counts = sizes.empty() ? Counts{1} : sizes;
  if (count_of(counts) == 0) return {};
  std::vector<Array> computed;
  computed.push_back(array_of(*this, counts));
  if (computed[0].counts == counts) return std::move(computed[0].values);
  return for_each_place(counts, computed, [](auto x) { return x(0); }).values;
}

Expression operator+(Expression a, Expression b) {
  if (a.is(0)) return b;
  if (b.is(0)) return a;
  return binary(Kind::add, std::move(a), std::move(b));
}

Expression operator-(Expression a, Expression b) {
  if (b.kind != Expression::Kind::numbers)
    return std::move(a) + Expression::number(-1) * std::move(b);
  for (double& value : b.values) value = -value;
  return std::move(a) + std::move(b);
}

Expression operator*(Expression a, Expression b) {
  if (a.is(0) || b.is(1)) return a;
  if (b.is(0) || a.is(1)) return b;
  return binary(Kind::multiply, std::move(a), std::move(b));
}

Expression operator/(Expression a, Expression b) {
  if (a.is(0) || b.is(1)) return a;
  return binary(Kind::divide, std::move(a), std::move(b));
}

Expression maximum(Expression a, Expression b) {
  return binary(Kind::maximum, std::move(a), std::move(b));
}

Expression minimum(Expression a, Expression b) {
  return binary(Kind::minimum, std::move(a), std::move(b));
}

Expression operator+(Expression a, double b) { return std::move(a) + Expression::number(b); }
Expression operator-(Expression a, double b) { return std::move(a) + Expression::number(-b); }
Expression operator*(Expression a, double b) { return std::move(a) * Expression::number(b); }
Expression floored(Expression a) { return Expression::of(Kind::floor, {std::move(a)}); }

Expression at_least_else(Expression a, Expression b, Expression then, Expression otherwise) {
  return Expression::of(Kind::choice,
                        {std::move(a), std::move(b), std::move(then), std::move(otherwise)});
}

Expression clamped(Expression a, double low, Expression high) {
  return minimum(maximum(std::move(a), Expression::number(low)), std::move(high));
}

Lookup::Lookup(const Block& block)
    : counts_(block.counts), table_(std::make_shared<std::vector<double>>(block.values)) {}

Expression Lookup::operator()(const std::vector<std::pair<size_t, Expression>>& places) const {
  Expression place = Expression::number(0);
  for (size_t axis = 0; axis < counts_.size(); ++axis) {
    if (counts_[axis] == 1) continue;
    const auto moved = std::ranges::find(places, axis, &std::pair<size_t, Expression>::first);
    place = std::move(place) * static_cast<double>(counts_[axis]) +
            (moved == places.end() ? Expression::index(axis) : moved->second);
  }
  return {.kind = Kind::lookup, .table = table_, .operands = {std::move(place)}};
}

bool reproduces(const Expression& expression, const Block& block, double tolerance) {
  return std::ranges::equal(
      expression.evaluate(block.counts), block.values,
      [&](double a, double b) { return is_same(a, b) || std::abs(a - b) <= tolerance; });
}

}  // namespace shaper::resize::tables
