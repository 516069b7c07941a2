// The axis maps of elementwise operators and reductions, and the way to all others.

#include "passes/analysis/axes/mapper.h"
#include "passes/infer/shapes/axes.h"

namespace shaper::axes {
namespace {

using enum OpCode;
using Kind = Factor::Kind;

/// LiteRT's kernels for INT16 with scales that are powers of two need equal shapes.
bool may_need_equal_shapes(Operator op) {
  return (op.is(ADD) || op.is(SUB)) && op.result().type() == TensorType::INT16 &&
         op.node().options.scalar("pot_scale_int16", 1) != 0;
}

/// The axes that an operand lists.
std::optional<shapes::AxisSet> listed_axes(Mapper& m, Role role) {
  const auto numbers = m.op[role].numbers();
  const auto rank = std::ssize(m.dims(Role::input));
  if (!numbers ||
      std::ranges::any_of(*numbers, [&](int64_t axis) { return axis < -rank || axis >= rank; }))
    return std::nullopt;
  m.hold(Holder::Kind::axis_numbers, role);
  m.map.takes_any_axes = true;
  return shapes::axes_of(*numbers, static_cast<size_t>(rank));
}

bool map_reduction(Mapper& m, Role role) {
  const auto reduced = listed_axes(m, role);
  if (reduced) map_reduced_axes(m, *reduced);
  return reduced.has_value();
}

bool map_along_axes(Mapper& m, Role role) {
  const auto coupled = listed_axes(m, role);
  if (!coupled) return false;
  m.result() = m.operand(Role::input) = m.fresh(m.dims(Role::input));
  for (size_t axis = 0; axis < m.result().size(); ++axis) {
    if ((*coupled)[axis]) m.mark(m.result()[axis], Kind::coupled);
  }
  return true;
}

bool map_range(Mapper& m) {
  m.hold(Holder::Kind::limit, Role::limit, 1);
  return m.einsum("->i");
}

bool map_sized_result(Mapper& m) {
  m.result() = m.fresh(m.result_dims(), Kind::created);
  m.hold(Holder::Kind::sizes, Role::output_shape, m.result().size());
  return true;
}

}  // namespace

bool map_elementwise(Mapper& m) {
  m.result() = m.fresh(m.result_dims());
  for (size_t slot = 0; slot < m.map.operands.size(); ++slot) {
    const Tensor operand = m.op.operand(slot);
    if (operand) m.map.operands[slot] = m.broadcast_to(m.result(), *operand.shape());
  }
  const bool selects_rows =
      m.op.is(SELECT) && m.dims(Role::condition).size() == 1 && m.result().size() > 1;
  if (selects_rows) m.operand(Role::condition) = {m.result().front()};
  m.map.stretches =
      (m.op.has(Trait::broadcasts) && !may_need_equal_shapes(m.op)) || m.op.is(CUSTOM);
  m.map.takes_any_axes = !selects_rows && !m.op.is(CUSTOM);
  return true;
}

void map_reduced_axes(Mapper& m, shapes::AxisSet reduced) {
  const Axes& input = m.map.operands[0] = m.fresh(*m.op.operand(0).shape());
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (!reduced[axis]) {
      m.result().push_back(input[axis]);
      continue;
    }
    m.mark(input[axis], Kind::reduced);
    if (m.result_dims().size() == input.size()) m.result().emplace_back();
  }
}

bool describe_axes(Mapper& m) {
  if (m.op.has(Trait::elementwise)) return map_elementwise(m);
  if (m.op.is(CUSTOM)) return describe_custom(m);
  if (m.op.has(Trait::stablehlo)) return describe_stablehlo(m);
  const Family family = info(m.op.code()).family;
  if (family == Family::Reduction) return map_reduction(m, Role::axes);
  if (family == Family::ArgExtreme) return map_reduction(m, Role::axis);
  if (family == Family::Random) return map_sized_result(m);
  switch (m.op.code()) {
    case CUMSUM: return map_along_axes(m, Role::axis);
    case REVERSE_V2: return map_along_axes(m, Role::axes);
    case FILL: return map_sized_result(m);
    case RANGE: return map_range(m);
    case DENSIFY: return m.einsum("*->*");
    case SHAPE:
    case RANK: m.operand(Role::input) = m.fresh(m.dims(Role::input), Kind::reduced); return true;
    default: return describe_movement(m);
  }
}

}  // namespace shaper::axes
