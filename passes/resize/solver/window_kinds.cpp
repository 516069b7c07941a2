#include "passes/resize/solver/window_kinds.h"

#include "passes/analysis/layer_names.h"
#include "passes/target/table.h"

namespace shaper::resize {
namespace {

using axes::Link;

bool is_pool(Operator op) { return info(op.code()).family == Family::Pool; }

Dim input_size(Operator op, const Link& window) { return data_of(op).dims()[window.axis]; }

/// As timm's Conv2dSame does, and the MobileNets of Hugging Face. A static one pads for one size.
bool is_named_same(Operator op, const PaddingHabits& habits) {
  return (is_from_layer(op, "Same") && !is_from_layer(op, "Static")) ||
         (habits.pads_by_size && is_within_layer(op, "modeling_mobilenet"));
}

/// The ResNets of the common libraries have no `ceil_mode` in their maximum pools.
bool may_round_up(Operator pool) {
  constexpr std::array libraries{"torchvision.models.resnet.", "timm.models.resnet.",
                                 "modeling_resnet."};
  return !pool.is(OpCode::MAX_POOL_2D) || std::ranges::none_of(libraries, [&](const char* name) {
    return is_within_layer(pool, name);
  });
}

/// A network's pools mostly round alike. These round up.
void add_rounding_up(Operator pool, const PaddingHabits& habits, Slidings& kinds) {
  const bool is_likely = habits.rounds_up || is_within_layer(pool, "models.squeezenet.") ||
                         is_within_layer(pool, "models.googlenet.") ||
                         is_within_layer(pool, "timm.models.resnet.");
  kinds.insert(is_likely ? kinds.begin() : kinds.end(), Sliding::ceil);
}

/// For SAME with a stride.
Slidings same_slidings(Operator op, const axes::AxisMap& map, const PaddingHabits& habits) {
  bool is_uneven = false;
  bool pads = false;
  for (const Link& link : map.links) {
    if (!is_strided_window(link)) continue;
    const Dim total = same_padding(link, input_size(op, link));
    if (!total.is_number()) return {Sliding::same};
    is_uneven |= total.offset() % 2 == 1;
    pads |= total != 0;
  }
  if (!pads || !(habits.is_pytorch || habits.has_fixed_paddings()) || is_named_same(op, habits))
    return {Sliding::same};
  if (!is_pool(op) && habits.pads_by_size) return {Sliding::same, Sliding::floor};
  Slidings kinds{is_uneven ? Sliding::ceil : Sliding::floor};
  if (is_pool(op) && !is_uneven && may_round_up(op)) add_rounding_up(op, habits, kinds);
  if (!habits.is_pytorch || habits.pads_by_size) kinds.push_back(Sliding::same);
  return kinds;
}

/// A pool that fitted its input exactly does not show whether it rounds up.
bool hides_rounding(Operator pool, const axes::AxisMap& map, const PaddingHabits& habits) {
  const Operator pad = pool[Role::input].producer();
  const bool is_rounded_by_pad = info(pad.code()).family == Family::Pad && !is_even_pad(pad);
  return (habits.is_pytorch || habits.has_fixed_paddings()) && !is_rounded_by_pad &&
         may_round_up(pool) && std::ranges::all_of(map.links, [&](const Link& link) {
           return proven(at_least(link.taps, link.window.stride)) &&
                  proven(divides(link.window.stride, input_size(pool, link) - link.taps));
         });
}

Slidings pool_slidings(Operator op, const axes::AxisMap& map, const Link& window,
                       const PaddingHabits& habits) {
  const Dim size = input_size(op, window);
  const Dim cells = op.result().dims()[window.axis];
  const auto tiles = [&](const Link& link) {
    return input_size(op, link) == link.taps * op.result().dims()[link.axis];
  };
  const bool covers = window.taps == size && cells == 1 && size != 1;
  if (is_from_layer(op, "Adaptive") && tiles(window)) {
    if (window.taps == 1) return {Sliding::floor, Sliding::adaptive};
    return {covers ? Sliding::whole : Sliding::adaptive};
  }
  Slidings kinds{pads_as_same(window) ? Sliding::same : Sliding::floor};
  if (pads_as_same(window) && is_strided_window(window)) kinds = same_slidings(op, map, habits);
  if (!pads_as_same(window) && is_strided_window(window) && hides_rounding(op, map, habits))
    add_rounding_up(op, habits, kinds);
  // The window of such a module is set before it sees an input.
  if (is_from_layer(op, "pooling.AvgPool") || is_from_layer(op, "pooling.MaxPool")) return kinds;
  const auto is_long = [](const Link& link) { return proven(at_least(link.taps, 3)); };
  const bool has_long_side = std::ranges::any_of(map.links, is_long);
  // Code may have a small square window written out. Another was taken from the input's shape.
  const bool may_be_written_out = habits.is_pytorch && map.links[0].taps == map.links[1].taps &&
                                  proven(at_most(window.taps, 8));
  if (covers && has_long_side)
    return may_be_written_out ? Slidings{Sliding::whole, kinds[0]} : Slidings{Sliding::whole};
  // A maximum over 2 elements is far more often the last of several halvings.
  if (covers)
    kinds.insert(op.is(OpCode::MAX_POOL_2D) ? kinds.end() : kinds.begin(), Sliding::whole);
  if (habits.is_pytorch && has_long_side && op.is(OpCode::AVERAGE_POOL_2D) && window.taps != 1 &&
      cells.is_number() && std::ranges::all_of(map.links, tiles)) {
    const bool is_usual = map.links[0].taps == map.links[1].taps && proven(at_most(window.taps, 4));
    kinds.insert(is_usual ? kinds.end() : kinds.begin(), Sliding::adaptive);
  }
  return kinds;
}

}  // namespace

Dim room_to_round_up(const Link& window, Dim before) {
  return min(before + window.window.stride, window_span(window)) - 1;
}

Slidings slidings_of(Operator op, const axes::AxisMap& map, const Link& window,
                     const PaddingHabits& habits) {
  if (is_pool(op)) return pool_slidings(op, map, window, habits);
  if (!pads_as_same(window)) return {Sliding::floor};
  return is_strided_window(window) ? same_slidings(op, map, habits) : Slidings{Sliding::same};
}

Slidings slidings_of_pad(Operator pad, Operator window, bool is_even, const PaddingHabits& habits) {
  if (is_named_same(pad, habits) || is_named_same(window, habits)) return {Sliding::same};
  if (is_from_layer(pad, "padding.ZeroPad") || is_from_layer(pad, "padding.ConstantPad"))
    return {Sliding::floor};
  // A convolution pads evenly by itself, so code that pads before one works the amounts out.
  if (pad.is(OpCode::PAD) && is_from_layer(window, "modules.conv.") &&
      !is_from_layer(pad, "modules.conv."))
    return {Sliding::same, Sliding::floor};
  if (is_even ? !habits.pads_by_size : !habits.is_pytorch)
    return {is_even ? Sliding::floor : Sliding::same};
  return {Sliding::same, Sliding::floor};
}

}  // namespace shaper::resize
