#include "passes/rewrite/views/repetition.h"

#include <algorithm>
#include <array>

#include "ir/formula/condition.h"
#include "passes/analysis/axes/axis_map.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

using enum OpCode;
using Factors = Repetition::Factors;

/// How many operators back a repeat is looked for. Converters leave up to five after it.
constexpr size_t longest_way_to_repeat = 8;

bool is_repeat(Operator op) {
  if (!op.is(CONCATENATION)) return op.is(BROADCAST_TO) || op.is(TILE);
  const auto& operands = op.node().operands;
  return operands.size() > 1 && op.activation() == Activation::NONE &&
         std::ranges::all_of(operands, [&](ValueId each) { return each == operands[0]; });
}

bool is_lone_constant(Tensor tensor) {
  return tensor.is_plain_constant() && element_count(tensor.value().fact.shape) == 1;
}

/// The operand of which the result of `op` is a function, element by element, or null.
Tensor function_argument(Operator op) {
  if (!op.has(Trait::elementwise) || op.has(Trait::stablehlo)) return {};
  if (op.node().operands.size() == 1) return op.operand(0);
  if (op.node().operands.size() != 2 || !op.has(Trait::broadcasts)) return {};
  if (is_lone_constant(op.operand(1))) return op.operand(0);
  return is_lone_constant(op.operand(0)) && !op.is(PRELU) ? op.operand(1) : Tensor{};
}

/// The operand whose elements `op` repeats, moves or maps, or null.
Tensor followed_operand(Operator op) {
  if (is_reshape_or_transpose(op) || is_repeat(op)) return op.operand(0);
  return function_argument(op);
}

/// The operators from the first repeat within reach to `tensor`; none without a repeat.
[[gnu::flatten]] std::vector<Operator> way_from_repeat(Tensor tensor) {
  std::array<Operator, longest_way_to_repeat> way;
  size_t length = 0;
  for (size_t step = 0; step < way.size() && tensor; ++step) {
    way[step] = tensor.producer();
    if (is_repeat(way[step])) length = step + 1;
    tensor = followed_operand(way[step]);
  }
  return {std::make_reverse_iterator(way.begin() + length), way.rend()};
}

/// Takes factors whose product is `size` from the front of `rest`, splitting one if need be.
std::optional<Factors> take_outer_factors(Factors& rest, Dim size) {
  Factors taken;
  while (size != 1) {
    if (rest.empty()) return std::nullopt;
    Repetition::Factor& next = rest.front();
    taken.push_back(next);
    if (next.size == size || proven(divides(next.size, size))) {
      size = next.size == size ? 1 : floor_div(size, next.size);
      rest.erase(rest.begin());
    } else if (proven(divides(size, next.size))) {
      taken.back().size = size;
      next.size = floor_div(next.size, std::exchange(size, 1));
      if (next.repeats()) continue;
      taken.back().place.push_back(0);
      next.place.push_back(1);
    } else {
      return std::nullopt;
    }
  }
  return taken;
}

/// A TRANSPOSE that brings the source's factors into some order.
Shuffle shuffle_into(Factors order) {
  std::erase_if(order, std::mem_fn(&Repetition::Factor::repeats));
  Order by_place = identity(order.size());
  std::ranges::sort(by_place, {}, [&](size_t index) { return order[index].place; });
  Dims factors;
  for (const size_t index : by_place) factors.push_back(order[index].size);
  return Shuffle{factors, inverse(by_place)}.shortest();
}

Tensor before_reshapes(Tensor tensor) {
  for (size_t step = 0; step < longest_way_to_repeat; ++step) {
    const Operator op = tensor.producer();
    const Tensor input = is_reshape(op) ? viewed(op) : Tensor{};
    if (!input || !has_movable_elements(input)) break;
    tensor = input;
  }
  return tensor;
}

}  // namespace

Repetition::Repetition(Tensor source) : source_(before_reshapes(source)) {
  const Dims dims = *source.shape();
  axes_.resize(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != 1) axes_[axis].push_back({.size = dims[axis], .place = {axis}});
  }
}

std::optional<Repetition> Repetition::of(Tensor tensor) {
  const std::vector<Operator> way = way_from_repeat(tensor);
  if (way.empty() || !has_movable_elements(way.front().operand(0))) return std::nullopt;
  Repetition repetition(way.front().operand(0));
  for (const Operator op : way) {
    if (!repetition.follow(op)) return std::nullopt;
  }
  return repetition;
}

// All three kinds of repeat put whole copies of an axis end to end.
bool Repetition::repeat(const Dims& from, const Dims& to) {
  const Dims padded = at_rank(from, to.size());
  axes_.insert(axes_.begin(), to.size() - from.size(), {});
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (padded[axis] == to[axis]) continue;
    const Dim copies = floor_div(to[axis], padded[axis]);
    if (copies * padded[axis] != to[axis]) return false;
    axes_[axis].insert(axes_[axis].begin(), Factor{.size = copies});
  }
  return true;
}

bool Repetition::follow(Operator op) {
  const Tensor input = followed_operand(op);
  if (!has_movable_elements(op.result())) return false;
  if (op.has(Trait::elementwise)) {
    functions_.push_back(op);
    return same_shape(input, op.result());
  }
  if (!same_encoding(input, op.result())) return false;
  if (is_repeat(op)) return repeat(*input.shape(), *op.result().shape());

  const axes::AxisMap map = axes::axis_map(op);
  std::vector<std::optional<Factors>> parts(map.factors.size());
  if (!map.links.empty() || map.operands[0].size() != axes_.size()) return false;
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    for (const axes::FactorId id : map.operands[0][axis])
      parts[id.index()] = take_outer_factors(axes_[axis], map[id].size);
    if (!axes_[axis].empty()) return false;
  }
  axes_.clear();
  for (const axes::Axis& axis : map.results[0]) {
    Factors& factors = axes_.emplace_back();
    for (const axes::FactorId id : axis) {
      if (map[id].size == 1) continue;
      const std::optional<Factors>& moved = parts[id.index()];
      if (!moved) return false;
      factors.insert(factors.end(), moved->begin(), moved->end());
    }
  }
  return true;
}

bool Repetition::is_source_order(const Factors& factors) {
  return shuffle_into(factors).moves_nothing();
}

Tensor Repetition::without_repeats(Patch& patch, const Factors& order, const Dims& dims) const {
  Tensor tensor = source_;
  for (const Operator function : functions_) {
    Tensors operands = function.operands();
    operands[operands[0] == function_argument(function) ? 0 : 1] = tensor;
    tensor = patch.copy(function, operands)[0];
  }
  if (const Shuffle shuffle = shuffle_into(order); !shuffle.moves_nothing())
    tensor = patch.transpose_by(patch.reshape(tensor, shuffle.sizes), shuffle.order);
  return patch.reshape(tensor, dims);
}

}  // namespace shaper::rewrite
