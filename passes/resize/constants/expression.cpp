#include "passes/resize/constants/expression.h"

namespace shaper::resize::tables {

Expression Expression::numbers(Counts counts, std::vector<double> values) {
  if (std::ranges::all_of(values, [&](double value) { return is_same(value, values[0]); }))
    return number(values[0]);
  return {.counts = std::move(counts), .values = std::move(values)};
}

bool Expression::contains(Kind wanted) const {
  return kind == wanted ||
         std::ranges::any_of(operands, [&](const Expression& e) { return e.contains(wanted); });
}

double Expression::at(const Counts& position, const Counts& sizes) const {
  const auto operand = [&](size_t slot) { return operands[slot].at(position, sizes); };
  switch (kind) {
    case Kind::numbers: return values[broadcast_offset(position, counts)];
    case Kind::index: return static_cast<double>(position[axis]);
    case Kind::size: return static_cast<double>(sizes[axis]);
    case Kind::add: return operand(0) + operand(1);
    case Kind::multiply: return operand(0) * operand(1);
    case Kind::divide: return operand(0) / operand(1);
    case Kind::maximum: return std::max(operand(0), operand(1));
    case Kind::cosine: return std::cos(operand(0));
    case Kind::choice: break;
  }
  return operand(operand(0) >= operand(1) ? 2 : 3);
}

Expression operator+(Expression a, Expression b) {
  if (a.is(0)) return b;
  if (b.is(0)) return a;
  return Expression::of(Expression::Kind::add, {std::move(a), std::move(b)});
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
  return Expression::of(Expression::Kind::multiply, {std::move(a), std::move(b)});
}

Expression operator/(Expression a, Expression b) {
  if (a.is(0) || b.is(1)) return a;
  return Expression::of(Expression::Kind::divide, {std::move(a), std::move(b)});
}

Expression maximum(Expression a, Expression b) {
  return Expression::of(Expression::Kind::maximum, {std::move(a), std::move(b)});
}

}  // namespace shaper::resize::tables
