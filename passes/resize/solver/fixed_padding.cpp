#include "passes/resize/solver/fixed_padding.h"

#include "ir/tensor/constants.h"

namespace shaper::resize {
namespace {

using enum OpCode;
using axes::Link;
using schema::Padding;

Tensor padded_for(Patch& patch, Operator window, const Dims& amounts) {
  const Tensor input = window[Role::input];
  const Tensor paddings = patch.integers({std::ssize(amounts) / 2, 2}, amounts);
  if (!window.is(MAX_POOL_2D)) return patch.op(PAD, {input, paddings}, {}, input);
  const auto integers = integer_range(input.type());
  const Element lowest = integers
                             ? Element{.dim = integers->min}
                             : Element{.dim = 1, .scale = std::numeric_limits<float>::lowest()};
  const Tensor fill =
      patch.constant(input, {}, *encode(patch.module().storage, input.type(), {lowest}));
  return patch.op(PADV2, {input, paddings, fill}, {}, input);
}

}  // namespace

std::optional<FixedPadding> FixedPadding::of(Operator op, const axes::AxisMap& map,
                                             const Link& window) {
  if (!is_strided_window(window) || !pads_as_same(window)) return std::nullopt;
  const auto total = same_padding(window, map[window.from[0]].size).number();
  if (total.value_or(0) == 0 || (*total % 2 == 1 && op[Role::filter])) return std::nullopt;
  return FixedPadding{.amount = *total / 2, .rounds_up = *total % 2 == 1};
}

Dim FixedPadding::positions(const Link& window, Dim size) const {
  const Dim room = size + 2 * amount - window_span(window);
  return (rounds_up ? ceil_div(room, window.window.stride)
                    : floor_div(room, window.window.stride)) +
         1;
}

void plan_fixed_padding(Plan& plan, Operator op) {
  const axes::AxisMap map = axes::axis_map(op);
  const Dims sizes = plan.sizes(op[Role::input]);
  Dims amounts(2 * sizes.size(), 0);
  bool differs = false;
  for (const Link& link : map.links) {
    const Dim size = sizes[link.axis];
    const Dim stride = link.window.stride;
    const Dim total = same_padding(link, size);
    const auto fixed = FixedPadding::of(op, map, link);
    const Dim before = fixed ? fixed->amount : floor_div(total, 2);
    amounts[2 * link.axis] = before;
    amounts[2 * link.axis + 1] =
        fixed ? before + (fixed->rounds_up ? stride - 1 : 0) : total - before;
    differs |= fixed && (before != floor_div(total, 2) ||
                         fixed->positions(link, size) != ceil_div(size, stride));
  }
  const size_t slot = op.slot(Role::input);
  const Revision* planned = plan.revision(op.ref());
  if (!differs || (planned != nullptr && planned->operands.contains(slot))) return;
  if (!op[Role::filter] && !(op.is(MAX_POOL_2D) && fits_elements(op.result().type())))
    refuse(op, "its SAME padding stands for a fixed one, which no PAD can express at this size");
  plan.note(op, "padding", "SAME", to_string(amounts));
  Revision& revision = plan.revise(op);
  revision.operands[slot] = [=](Patch& patch) { return padded_for(patch, op, amounts); };
  revision.amendments.push_back(
      {.option = "padding", .value = static_cast<int64_t>(Padding::VALID), .is_listed = false});
}

}  // namespace shaper::resize
