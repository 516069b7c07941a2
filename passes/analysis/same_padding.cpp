#include "passes/analysis/same_padding.h"

#include "passes/analysis/layer_names.h"

namespace shaper {
namespace {

/// A quick test, which is false for an operator that states its strides in another way.
bool has_unit_strides(Operator op) {
  const Record options = op.node().options;
  return options.scalar("stride_w") == 1 && options.scalar("stride_h") == 1 &&
         options.scalar("stride_d", 1) == 1;
}

}  // namespace

bool is_even_pad(Operator pad) {
  const auto amounts =
      info(pad.code()).family == Family::Pad ? pad[Role::paddings].numbers() : std::nullopt;
  for (size_t i = 0; amounts && i + 1 < amounts->size(); i += 2) {
    if ((*amounts)[i] != (*amounts)[i + 1]) return false;
  }
  return amounts.has_value();
}

bool is_strided_window(const axes::Link& link) {
  return link.kind == axes::Link::Kind::window && link.window.stride != 1;
}

Dim window_span(const axes::Link& window) { return (window.taps - 1) * window.window.dilation + 1; }

bool pads_as_same(const axes::Link& window) {
  const auto* padding = std::get_if<schema::Padding>(&window.window.padding);
  return padding != nullptr && *padding == schema::Padding::SAME;
}

Dim stated_padding(const axes::Link& window) {
  const auto* padding = std::get_if<shapes::ExplicitPadding>(&window.window.padding);
  return padding == nullptr ? 0 : padding->before + padding->after;
}

Dim same_padding(const axes::Link& window, Dim size) {
  const Dim stride = window.window.stride;
  return max((ceil_div(size, stride) - 1) * stride + window_span(window) - size, 0);
}

PaddingHabits::PaddingHabits(const Module& module) : is_pytorch(is_from_pytorch(module)) {
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      const Operator op(module, {graph, node});
      if (!op[Role::filter] && info(op.code()).family != Family::Pool) continue;
      if (has_unit_strides(op)) continue;
      const axes::AxisMap map = axes::axis_map(op);
      for (const axes::Link& link : map.links) {
        if (!is_strided_window(link)) continue;
        (op[Role::filter] ? pads_by_size : rounds_up) |=
            pads_as_same(link) && floor_mod(same_padding(link, map[link.from[0]].size), 2) == 1;
        pads_evenly |= !pads_as_same(link) && is_even_pad(op[Role::input].producer());
      }
    }
  }
}

}  // namespace shaper
