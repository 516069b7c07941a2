#include "passes/resize/solver/fixed_padding.h"

#include "ir/tensor/constants.h"

namespace shaper::resize {
namespace {

using enum OpCode;
using axes::Link;
using schema::Padding;

bool is_strided_window(const Link& link) {
  return link.kind == Link::Kind::window && link.window.stride != 1;
}

bool pads_evenly(Operator pad) {
  const auto amounts =
      info(pad.code()).family == Family::Pad ? pad[Role::paddings].numbers() : std::nullopt;
  for (size_t i = 0; amounts && i + 1 < amounts->size(); i += 2) {
    if ((*amounts)[i] != (*amounts)[i + 1]) return false;
  }
  return amounts.has_value();
}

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

Dim window_span(const Link& window) { return (window.taps - 1) * window.window.dilation + 1; }

bool pads_as_same(const Link& window) {
  const auto* padding = std::get_if<Padding>(&window.window.padding);
  return padding != nullptr && *padding == Padding::SAME;
}

Dim same_padding(const Link& window, Dim size) {
  const Dim stride = window.window.stride;
  return max((ceil_div(size, stride) - 1) * stride + window_span(window) - size, 0);
}

bool has_fixed_paddings(const Module& module) {
  bool shows_habit = false;
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      const Operator op(module, {graph, node});
      if (!op[Role::filter] && info(op.code()).family != Family::Pool) continue;
      shows_habit |= op.result().value().name.find("torch.") != std::string_view::npos;
      const axes::AxisMap map = axes::axis_map(op);
      for (const Link& link : map.links) {
        if (!is_strided_window(link)) continue;
        if (op[Role::filter] && pads_as_same(link) &&
            floor_mod(same_padding(link, map[link.from[0]].size), 2) == 1)
          return false;
        shows_habit |= !pads_as_same(link) && pads_evenly(op[Role::input].producer());
      }
    }
  }
  return shows_habit;
}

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
