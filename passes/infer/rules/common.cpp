#include "passes/infer/rules/common.h"

#include <algorithm>

#include "passes/infer/rule.h"
#include "passes/infer/rules/kernel_checks.h"
#include "passes/infer/shapes/axes.h"

namespace shaper {

std::optional<size_t> known_axis(Operation& op, size_t slot, const Shape& shape) {
  const auto axis = op.integer(slot).number();
  return axis && shape ? std::optional(shapes::axis_of(*axis, shape->size())) : std::nullopt;
}

Shape same_rank(const Shape& shape, int more) {
  if (!shape) return unranked;
  return unknown_dims(static_cast<size_t>(std::max<ptrdiff_t>(std::ssize(*shape) + more, 0)));
}

std::vector<View> views(const Operation& op) {
  std::vector<View> all;
  const auto slots = std::views::iota(size_t{0}, op.operand_count());
  if (std::ranges::none_of(slots, [&](size_t slot) { return op.may_know(slot); })) return all;
  for (const size_t slot : slots) all.push_back(op.view(slot));
  return all;
}

TensorType index_type(const Operation& op, TensorType option, size_t result) {
  return is_index_type(option) ? option : op.stored_type(TensorType::INT32, result);
}

Shape reduced_shape(Operation& op, size_t axes_slot, bool keep_dims) {
  const Shape& input = op.shape(0);
  if (!input || input->empty()) return input;
  if (const auto axes = op.numbers(axes_slot))
    return shapes::reduce(*input, shapes::axes_of(*axes, input->size()), keep_dims);
  if (keep_dims) return shapes::common_sizes(std::array{*input, Dims(input->size(), 1)});
  // Several axes may name the same one, which leaves the rank open.
  const Dim count = element_count(op.shape(axes_slot));
  if (count != 1 && !(input->size() == 1 && proven(at_least(count, 1)))) return unranked;
  std::vector<Dims> candidates;
  for (size_t axis = 0; axis < input->size(); ++axis)
    candidates.push_back(shapes::remove_axis(*input, axis));
  return shapes::common_sizes(candidates);
}

void check_indices(Operation& op, size_t indices_slot, size_t input_slot, size_t axis) {
  const Shape& input = op.shape(input_slot);
  if (!op.may_know(indices_slot) || !is_index_type(op.type(indices_slot)) || !input ||
      !proven(at_least(element_count(input), 1)))
    return;
  // A long list is worth reading only once the sizes are no longer those it was made for.
  if (!op.rule().given().resized() && !op.view(indices_slot)) return;
  const auto indices = op.numbers(indices_slot);
  if (!indices || indices->empty()) return;
  check_known_size(op, at_most(std::ranges::max(*indices), (*input)[axis] - 1),
                   "an index must lie inside the input");
}

void require_bias(Operation& op, size_t slot, Dim channels) {
  if (!op.has(slot)) return;
  op.same(element_count(op.shape(slot)), channels,
          "the bias must have an element for each output channel");
}

}  // namespace shaper
