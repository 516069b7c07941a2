// Pads. Their amounts may be fixed, make room for a window, fill an axis up to whole blocks, or put
// a piece in its place within a larger tensor.

#include "passes/analysis/layer_names.h"
#include "passes/analysis/movement.h"
#include "passes/resize/solver/padding_relation.h"
#include "passes/resize/solver/relations.h"
#include "passes/resize/solver/window_kinds.h"

namespace shaper::resize {
namespace {

using axes::Link;

/// Equal amounts that make room for a window are the same at any size.
class EvenPadRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void propagate(SizeSystem& system) override {
    if (system.known(from()) == nullptr) return derive_operand(system);
    system.set(to(),
               padded_length(system.lengths(), system.known(from()), link().start, link().start),
               op, from());
  }
};

/// A window without padding of its own, which is all that reads a pad.
struct PaddedWindow {
  Operator op;
  Link link;
};

std::optional<PaddedWindow> window_after(Operator pad, size_t axis) {
  constexpr int most_views = 4;
  Tensor tensor = pad.result();
  for (int views = 0; views <= most_views && tensor.has_one_reader(); ++views) {
    const Operator reader = reader_at(pad, tensor.value().uses[0]);
    if (reader[Role::input] != tensor) break;
    const axes::AxisMap map = axes::axis_map(reader);
    for (const Link& link : map.links) {
      if (link.kind == Link::Kind::window && link.axis == axis && !pads_as_same(link) &&
          stated_padding(link) == 0)
        return PaddedWindow{.op = reader, .link = link};
    }
    if (!is_reshape_or_transpose(reader)) break;
    const auto moved = axes::find_axis(map, map.results[0], map.operands[0][axis]);
    if (!moved) break;
    axis = *moved;
    tensor = reader.result();
  }
  return std::nullopt;
}

/// Empty unless the window says more of the amounts than that they may be fixed.
Slidings slidings_for(Operator pad, const PaddedWindow& window, Dim size, Dim before, Dim after,
                      const PaddingHabits& habits) {
  if (!is_strided_window(window.link)) return {};
  if (habits.is_pytorch && is_from_layer(pad, "modules.pooling.") && !is_even_pad(pad))
    return {Sliding::ceil};
  const Dim total = before + after;
  if (same_padding(window.link, size) != total || before != floor_div(total, 2)) return {};
  Slidings kinds = slidings_of_pad(pad, window.op, before == after, habits);
  if (kinds == Slidings{Sliding::floor}) return {};
  if (kinds.size() > 1 && before != after && window.op.is(OpCode::MAX_POOL_2D))
    kinds.insert(kinds.begin(), Sliding::ceil);
  return kinds;
}

/// Whether windows overlap, and so need that much room at the borders.
bool needs_room(const std::optional<PaddedWindow>& window, Dim total) {
  return window &&
         proven(at_least(window_span(window->link) - 1, max(total, window->link.window.stride)));
}

class PadRelation : public PaddingRelation {
 public:
  PadRelation(Operator of, const LinkedSizes& pad, std::optional<PaddedWindow> window,
              Slidings kinds)
      : PaddingRelation(of, pad.link, pad.from, pad.to),
        window_(std::move(window)),
        kinds_(std::move(kinds)) {}

  void propagate(SizeSystem& system) override {
    const Length* input = system.known(from());
    const Length* result = system.known(to());
    if (input != nullptr && result == nullptr && !input->follows)
      return system.keep(to(), op, from());
    // Equal amounts do not put a piece in its place, so the result need not wait for its readers.
    if (input != nullptr && result == nullptr && before() == after(system))
      return decide(system, Step::certain);
    if (input != nullptr || result == nullptr) return;
    const Length* place =
        system.lengths().section(*result, before(), before() + system.old(from()));
    if (place != nullptr && (result->kind == Length::Kind::sum || !result->follows))
      system.set(from(), place, op, to());
  }

  void decide(SizeSystem& system, Step step) override {
    if (system.known(from()) != nullptr) return ReadRelation::decide(system, step);
    if (step >= Step::backward) derive_operand(system);
  }

  void record(SizeSystem& system, Plan& plan) override {
    const Dim total = system.solution(to()).now - system.solution(from()).now;
    const std::optional<SizeReading>& reading = chosen(system);
    const Dim front = system.now(reading ? reading->start : place_within_result(system));
    if (kinds_ == Slidings{Sliding::ceil} && window_->op.is(OpCode::AVERAGE_POOL_2D) &&
        total != before() + after(system))
      refuse(op, "its pool rounds up, and the last window would get another divisor");
    amend_paddings(plan, front, total - front);
  }

 private:
  SizeReading for_window(SizeSystem& system, Sliding kind) const {
    const Dim size = system.known(from())->formula;
    if (kind == Sliding::floor) return fixed(system);
    if (kind == Sliding::ceil) {
      const Dim stride = window_->link.window.stride;
      const Dim span = window_span(window_->link);
      const Dim room = size + before() + room_to_round_up(window_->link, before());
      return {"ceil", "it lets the pool round up, as with ceil_mode",
              floor_div(room - span, stride) * stride + span, before()};
    }
    const Dim total = same_padding(window_->link, size);
    return {"same", "it pads as SAME does, by the size", size + total, floor_div(total, 2)};
  }

  SizeReadings readings(SizeSystem& system) const override {
    SizeReadings all;
    for (const Sliding kind : kinds_) all.push_back(for_window(system, kind));
    if (!all.empty()) return all;
    return fixed_or_filling(system, needs_room(window_, before() + after(system)));
  }

  /// For a result whose readers need a size that no reading gives: the amounts make that up.
  Dim place_within_result(SizeSystem& system) const {
    const Length& input = system.solution(from());
    const Length& result = system.solution(to());
    const Dim total = result.formula - input.formula;
    const Dim old_total = result.old - input.old;
    // Then fixed amounts may be right too, and the sizes that are asked for wrong.
    if (input.follows && !(result.follows && old_total == 1)) {
      if (!kinds_.empty() || !system.now(total).is_number()) return choose_and_adopt(system).start;
      if (proven(at_least(system.now(total), 0)))
        system.questions().confirm(doubt(system), "fit", "it pads up to what its readers need");
    }
    SizeReadings all;
    const auto add = [&](std::string_view name, std::string_view meaning, Dim front) {
      all.push_back({std::string(name), meaning, result.formula, front});
    };
    if (before() == floor_div(old_total, 2)) add("centre", "it centres", floor_div(total, 2));
    if (after(system) == 0) {
      add("end", "it pads in front", total);
    } else if (const auto exact = new_position(result, before(), Anchor::edge)) {
      add("start", "it keeps its place", *exact);
    } else {
      for (const auto& [anchor, name, meaning] : named_anchors) {
        if (const auto front = new_position(result, before(), anchor)) add(name, meaning, *front);
      }
    }
    return all.empty() ? before() : choose_among(system, all).start;
  }

  [[nodiscard]] std::string outcome(const SizeSystem& system,
                                    const SizeReading& reading) const override {
    if (kinds_.empty()) return PaddingRelation::outcome(system, reading);
    // Padding that no window reaches makes no difference.
    const Dim room = system.now(reading.size) - window_span(window_->link);
    return fmt::format("{} windows, after a padding of {}",
                       to_string(floor_div(room, window_->link.window.stride) + 1),
                       to_string(system.now(reading.start)));
  }

  std::optional<PaddedWindow> window_;
  Slidings kinds_;
};

/// SPACE_TO_BATCH_ND pads as its convolution would, and then up to whole blocks.
class BlockPadRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void propagate(SizeSystem& system) override {
    if (system.known(from()) == nullptr) return;
    const Dim old_after = system.old(to()) * link().stride - system.old(from()) - link().start;
    derive(system,
           ceil_div(system.known(from())->formula + link().start + min(old_after, link().start),
                    link().stride));
  }

  void record(SizeSystem& system, Plan& plan) override {
    amend_paddings(
        plan, link().start,
        system.solution(to()).now * link().stride - system.solution(from()).now - link().start);
  }
};

/// BATCH_TO_SPACE_ND crops what that has added.
class BlockCropRelation : public ReadRelation {
 public:
  using ReadRelation::ReadRelation;

  void record(SizeSystem& system, Plan& plan) override {
    amend_paddings(
        plan, link().start,
        system.solution(from()).now * link().stride - system.solution(to()).now - link().start);
  }

 private:
  SizeReadings readings(SizeSystem& system) const override {
    const LengthList earlier = earlier_lengths(*system.known(from()), system.old(to()));
    if (earlier.empty()) return {};
    return {{"restore", "it restores an earlier size", earlier[0]->formula, 0, earlier[0]}};
  }
  [[nodiscard]] Doubt doubt(const SizeSystem& /*system*/) const override { return {.op = op}; }
};

}  // namespace

void relate_pad(SizeSystem& system, Operator op, const LinkedSizes& pad) {
  const auto& [link, from, to] = pad;
  if (link.kind == Link::Kind::crop) {
    system.relate<BlockCropRelation>(op, link, from, to);
  } else if (op.is(OpCode::SPACE_TO_BATCH_ND)) {
    system.relate<BlockPadRelation>(op, link, from, to);
  } else {
    const Dim after = system.old(to) - system.old(from) - link.start;
    const auto window = window_after(op, link.axis);
    const Slidings kinds =
        window ? slidings_for(op, *window, system.old(from), link.start, after, system.habits())
               : Slidings{};
    // Half of an even window on each side is one more than it needs.
    const bool is_explained =
        after == 0 || needs_room(window, 2 * after - 1) || is_named_fixed_padding(op);
    if (link.start == after && kinds.empty() && is_explained) {
      system.relate<EvenPadRelation>(op, link, from, to);
    } else {
      system.relate<PadRelation>(op, pad, window, kinds);
    }
  }
}

}  // namespace shaper::resize
