#include "passes/analysis/axes/mapper.h"

namespace shaper::axes {
namespace {

std::optional<size_t> axis_in_range(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) return std::nullopt;
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

/// Takes the text up to the next comma.
std::string_view take_term(std::string_view& list) {
  const std::string_view term = list.substr(0, list.find(','));
  list.remove_prefix(std::min(term.size() + 1, list.size()));
  return term;
}

}  // namespace

Mapper::Mapper(Operator mapped) : op(mapped) {
  constexpr size_t factors_of_a_convolution = 10;
  map.factors.reserve(factors_of_a_convolution);
  map.operands.resize(op.node().operands.size());
  map.results.resize(op.node().results.size());
}

std::optional<size_t> Mapper::axis_number(std::string_view option, size_t rank) {
  map.holders.push_back({.kind = Holder::Kind::axis_numbers, .option = option});
  return axis_in_range(op.node().options.scalar(option), rank);
}

std::optional<size_t> Mapper::axis_number(Role role, size_t rank) {
  hold(Holder::Kind::axis_numbers, role);
  const auto numbers = op[role].numbers();
  return numbers && numbers->size() == 1 ? axis_in_range(numbers->front(), rank) : std::nullopt;
}

FactorId Mapper::factor(Dim size, Kind kind) {
  map.factors.push_back({.size = size, .kind = kind});
  return FactorId(map.factors.size() - 1);
}

Axes Mapper::fresh(const Dims& dims, Kind kind) {
  Axes axes;
  for (const Dim size : dims) axes.emplace_back().push_back(factor(size, kind));
  return axes;
}

void Mapper::mark(const Axis& axis, Kind kind) {
  for (const FactorId id : axis) map.factors[id.index()].kind = kind;
}

void Mapper::mark(std::string_view letters, Kind kind) {
  for (const char letter : letters) {
    if ((*this)[letter]) mark(Axis{(*this)[letter]}, kind);
  }
}

Axes Mapper::broadcast_to(const Axes& whole, const Dims& dims) const {
  Axes axes = part(whole, whole.size() - std::min(dims.size(), whole.size()));
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (dims[axis] == 1 && map[axes[axis].front()].size != 1) axes[axis].clear();
  }
  return axes;
}

bool Mapper::label(std::string_view letters, Tensor tensor, Axes& axes, bool is_result) {
  if (!tensor || letters == "_") return true;
  const Dims& sizes = *tensor.value().fact.shape;
  if (letters.starts_with('*')) {
    letters.remove_prefix(1);
    if (sizes.size() < letters.size()) return false;
    if (!leading_) leading_ = fresh(part(sizes, 0, sizes.size() - letters.size()));
    axes = *leading_;
  }
  if (axes.size() + letters.size() != sizes.size()) return false;
  for (const char letter : letters) {
    FactorId& id = letters_.at(static_cast<size_t>(letter));
    const Dim size = sizes[axes.size()];
    if (!id) {
      id = factor(size, is_result ? Kind::created : Kind::reduced);
    } else if (map[id].size != size && decide(equal(map[id].size, size)) == Answer::no) {
      return false;
    } else if (map[id].kind != Kind::created) {
      map.factors[id.index()].kind = is_result ? Kind::free : Kind::contracted;
    }
    axes.emplace_back().push_back(id);
  }
  return true;
}

bool Mapper::einsum(std::string_view equation) {
  const size_t arrow = equation.find("->");
  std::string_view operands = equation.substr(0, arrow);
  std::string_view results = equation.substr(arrow + 2);
  for (size_t slot = 0; slot < map.operands.size() && !operands.empty(); ++slot) {
    if (!label(take_term(operands), op.operand(slot), map.operands[slot], false)) return false;
  }
  for (size_t index = 0; index < map.results.size() && !results.empty(); ++index) {
    if (!label(take_term(results), op.result(index), map.results[index], true)) return false;
  }
  return true;
}

bool Mapper::einsum(std::string_view equation, std::string_view letters, Kind kind) {
  if (!einsum(equation)) return false;
  mark(letters, kind);
  return true;
}

void Mapper::pass_through(const std::function<bool(size_t)>& is_free) {
  map.operands[0] = fresh(*op.operand(0).shape(), Kind::fixed);
  result() = map.operands[0];
  for (size_t axis = 0; axis < result().size(); ++axis) {
    if (is_free(axis)) {
      mark(result()[axis], Kind::free);
    } else {
      result()[axis] = {factor(result_dims()[axis], Kind::fixed)};
    }
  }
}

void Mapper::slide(size_t axis, const shapes::Window& window, Dim taps) {
  if (result_dims()[axis] == 1) return;
  Link& added = link(Link::Kind::window, axis, map.operands[0][axis], result()[axis]);
  added.window = window;
  added.taps = taps;
}

Link& Mapper::link(Link::Kind kind, size_t axis, FactorIds from, FactorIds to) {
  const bool slides =
      kind == Link::Kind::window || kind == Link::Kind::spread || kind == Link::Kind::resample;
  mark(from, slides ? Kind::windowed : Kind::addressed);
  mark(to, slides ? Kind::windowed : Kind::addressed);
  return map.links.emplace_back(
      Link{.kind = kind, .from = std::move(from), .to = std::move(to), .axis = axis});
}

void Mapper::hold(Holder::Kind kind, Role role, size_t count, size_t first) {
  Holder& holder = map.holders.emplace_back(Holder{.kind = kind, .slot = op.slot(role)});
  for (size_t entry = 0; entry < count; ++entry) holder.axes.push_back(first + entry);
}

AxisMap Mapper::finish() {
  const auto complete = [&](Tensor tensor, Axes& axes) {
    const Shape& shape = tensor.value().fact.shape;
    if (shape && axes.empty()) axes = fresh(*shape, Kind::fixed);
  };
  for (size_t slot = 0; slot < map.operands.size(); ++slot)
    complete(op.operand(slot), map.operands[slot]);
  for (size_t index = 0; index < map.results.size(); ++index)
    complete(op.result(index), map.results[index]);
  return std::move(map);
}

}  // namespace shaper::axes
