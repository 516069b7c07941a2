// Convolutions and pools.

#include "ir/tensor/constants.h"
#include "passes/resize/solver/axis_relation.h"
#include "passes/resize/solver/pools.h"
#include "passes/resize/solver/relations.h"
#include "passes/resize/solver/window_kinds.h"

namespace shaper::resize {
namespace {

using axes::Link;
using schema::Padding;

/// How far it can move over `size` elements.
Dim travel(const Link& window, Dim size) {
  return size + stated_padding(window) - window_span(window);
}

Dim valid_positions(const Link& window, Dim size) {
  return floor_div(travel(window, size), window.window.stride) + 1;
}

Doubt window_doubt(const SizeSystem& system, Operator op, const Link& window, SizeId input) {
  return {.topic = op[Role::filter] ? "padding" : "pool",
          .op = op,
          .text = fmt::format(
              "its window of {} with a stride of {} went over {} elements, and there are now {}",
              to_string(window.taps), to_string(window.window.stride), to_string(system.old(input)),
              to_string(system.known(input)->now))};
}

/// One that is what its options say.
class WindowRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void propagate(SizeSystem& system) override {
    const Dim stride = link().window.stride;
    if (system.known(from()) == nullptr)
      return stride == 1 ? derive_operand(system) : derive_from_twin(system);
    if (!system.follows(from())) return system.keep(to(), op, from());
    if (stride == 1 && system.old(from()) == system.old(to()))
      return system.set(to(), system.known(from()), op);
    derive(system, positions(system.known(from())->formula));
  }

  /// litert-torch writes some pools so, and among them those with `ceil_mode`. Other converters
  /// write SAME as numbers.
  void record(SizeSystem& system, Plan& /*plan*/) override {
    if (!op.has(Trait::stablehlo)) return;
    const Dim old = system.old(from());
    const Dim now = system.solution(from()).now;
    const auto fits = [&](Dim size) {
      return proven(divides(link().window.stride, travel(link(), size)));
    };
    const auto is_as_same = [&](Dim size) {
      return same_padding(link(), size) == stated_padding(link());
    };
    const bool may_differ = system.habits().is_pytorch ? fits(old) && !fits(now)
                                                       : stated_padding(link()) != 0 &&
                                                             is_as_same(old) && !is_as_same(now);
    if (may_differ) {
      system.questions().confirm(window_doubt(system, op, link(), from()), "floor",
                                 "its padding is fixed, and it rounds down");
    }
  }

 private:
  [[nodiscard]] Dim positions(Dim size) const {
    return pads_as_same(link()) ? ceil_div(size, link().window.stride)
                                : valid_positions(link(), size);
  }

  /// An average is divided by the same window over a constant of ones.
  void derive_from_twin(SizeSystem& system) const {
    const Length* result = system.known(to());
    if (result == nullptr || !op.operand(0).is_plain_constant()) return;
    for (const Length* earlier : earlier_lengths(*result, system.old(from()))) {
      if (positions(earlier->formula) == result->formula)
        return system.set(from(), earlier, op, to());
    }
  }
};

Tensor padded_for(Patch& patch, Operator window, const Dims& amounts) {
  const Tensor input = window[Role::input];
  const Tensor paddings = patch.integers({std::ssize(amounts) / 2, 2}, amounts);
  if (!window.is(OpCode::MAX_POOL_2D)) return patch.op(OpCode::PAD, {input, paddings}, {}, input);
  const auto integers = integer_range(input.type());
  const Element lowest = integers
                             ? Element{.dim = integers->min}
                             : Element{.dim = 1, .scale = std::numeric_limits<float>::lowest()};
  const Tensor fill =
      patch.constant(input, {}, *encode(patch.module().storage, input.type(), {lowest}));
  return patch.op(OpCode::PADV2, {input, paddings, fill}, {}, input);
}

/// One that may have been something else in the network. Its two axes are planned together.
class ReadWindow : public ReadRelation {
 public:
  ReadWindow(Operator of, const LinkedSizes& window, Slidings kinds)
      : ReadRelation(of, window.link, window.from, window.to), kinds_(std::move(kinds)) {}

  void set_axes(std::vector<ReadWindow*> axes) { axes_ = std::move(axes); }

  void propagate(SizeSystem& system) override {
    if (kinds_.size() == 1 && kinds_[0] >= Sliding::whole) return system.keep(to(), op);
    if (system.known(from()) == nullptr) return;
    if (!system.follows(from())) return system.keep(to(), op, from());
    if (system.known(to()) == nullptr) decide(system, Step::certain);
  }

  void record(SizeSystem& system, Plan& plan) override {
    const auto is_changed = [&](const ReadWindow* axis) { return system.changes(axis->from()); };
    const auto first = std::ranges::find_if(axes_, is_changed);
    const Sliding kind = sliding(system);
    if (!is_changed(this)) return;
    const Dim size = system.solution(from()).now;
    if (kind == Sliding::whole) plan_global_pool(plan, op, link().axis, size);
    if (kind == Sliding::adaptive) plan_adaptive_pool(plan, op, link().axis, size);
    if (*first == this) plan_padding(system, plan);
  }

 private:
  static constexpr std::array names{"same", "floor", "ceil", "whole", "adaptive"};
  static constexpr std::array meanings{"it is padded as SAME, by the size",
                                       "its padding is fixed, and it rounds down",
                                       "its padding is fixed, and it rounds up, as with ceil_mode",
                                       "it covers the whole axis", "it is an adaptive pool"};

  /// What it puts before and after `size` elements.
  [[nodiscard]] std::pair<Dim, Dim> amounts(const SizeSystem& system, Sliding kind,
                                            Dim size) const {
    const Dim padded = kind == Sliding::same ? size : system.old(from());
    const Dim total =
        pads_as_same(link()) && kind < Sliding::whole ? same_padding(link(), padded) : 0;
    const Dim before = floor_div(total, 2);
    return {before, kind == Sliding::ceil ? room_to_round_up(link(), before) : total - before};
  }

  [[nodiscard]] Dim positions(const SizeSystem& system, Sliding kind, Dim size) const {
    if (kind >= Sliding::whole) return system.old(to());
    if (kind == Sliding::same) return ceil_div(size, link().window.stride);
    const auto [before, after] = amounts(system, kind, size);
    return valid_positions(link(), size + before + after);
  }

  SizeReadings readings(SizeSystem& system) const override {
    const Dim size = system.known(from())->formula;
    SizeReadings all;
    for (const Sliding kind : kinds_) {
      const auto index = static_cast<size_t>(kind);
      all.push_back({names.at(index), meanings.at(index), positions(system, kind, size),
                     amounts(system, kind, size).first});
    }
    return all;
  }

  static Sliding kind_of(const SizeReading& reading) {
    return Sliding{static_cast<uint8_t>(std::ranges::find(names, reading.name) - names.begin())};
  }

  [[nodiscard]] std::string outcome(const SizeSystem& system,
                                    const SizeReading& reading) const override {
    const std::string count = to_string(system.now(reading.size));
    if (kind_of(reading) >= Sliding::whole && system.changes(from()))
      return count + " over all elements";
    const Dim before = system.now(reading.start);
    return fmt::format("{} windows{}", count,
                       before == 0 ? "" : ", after a padding of " + to_string(before));
  }

  [[nodiscard]] Doubt doubt(const SizeSystem& system) const override {
    Doubt doubt = window_doubt(system, op, link(), from());
    // Its readers may have axes of size 1 only because a converter put a RESHAPE for a TRANSPOSE.
    doubt.is_guess = kinds_[0] == Sliding::whole && kinds_.size() > 1 && system.changes(from());
    return doubt;
  }

  /// Refuses if its readers need a size that no reading gives.
  Sliding sliding(SizeSystem& system) {
    if (const auto& reading = chosen(system)) return kind_of(*reading);
    return kind_of(choose_and_adopt(system));
  }

  /// Keeps the padding as it is read: by the option if that can say it, or else in a PAD.
  void plan_padding(SizeSystem& system, Plan& plan) const {
    Dims all(2 * op[Role::input].rank(), 0);
    bool is_same = true;
    bool is_valid = true;
    for (ReadWindow* axis : axes_) {
      const Link& window = axis->link();
      const Sliding kind = axis->sliding(system);
      if (kind >= Sliding::whole) continue;
      const Dim size = system.solution(axis->from()).now;
      const auto [before, after] = axis->amounts(system, kind, size);
      const Dim count = axis->positions(system, kind, size);
      all[2 * window.axis] = before;
      all[2 * window.axis + 1] = after;
      is_same &= before == floor_div(same_padding(window, size), 2) &&
                 count == ceil_div(size, window.window.stride);
      is_valid &= before == 0 && count == valid_positions(window, size);
    }
    if (pads_as_same(link()) ? is_same : is_valid) return;
    const Padding option = is_same ? Padding::SAME : Padding::VALID;
    if (is_same || is_valid) return plan.amend(op, "padding", static_cast<int64_t>(option));
    const size_t slot = op.slot(Role::input);
    if (plan.remakes(op, slot) ||
        (!op[Role::filter] && !(op.is(OpCode::MAX_POOL_2D) && fits_elements(op.result().type()))))
      refuse(op, "it leaves its padding out of its result, which no PAD can express at this size");
    plan.note(op, "padding", pads_as_same(link()) ? "SAME" : "VALID", to_string(all));
    Revision& revision = plan.revise(op);
    revision.operands[slot] = [all, window = op](Patch& patch) {
      return padded_for(patch, window, all);
    };
    revision.amendments.push_back(
        {.option = "padding", .value = static_cast<int64_t>(option), .is_listed = false});
  }

  Slidings kinds_;
  std::vector<ReadWindow*> axes_;
};

}  // namespace

void relate_windows(SizeSystem& system, Operator op, const axes::AxisMap& map,
                    std::span<const LinkedSizes> windows) {
  PerAxis<Slidings> kinds;
  bool is_as_stored = true;
  for (const auto& [link, from, to] : windows) {
    kinds.push_back(slidings_of(op, map, link, system.habits()));
    is_as_stored &= kinds.back().size() == 1 &&
                    kinds.back()[0] == (pads_as_same(link) ? Sliding::same : Sliding::floor);
  }
  if (is_as_stored) {
    for (const auto& [link, from, to] : windows)
      system.relate<WindowRelation>(op, system.share(link), from, to);
    return;
  }
  std::vector<ReadWindow*> axes;
  for (size_t i = 0; i < windows.size(); ++i)
    axes.push_back(&system.relate<ReadWindow>(op, windows[i], kinds[i]));
  for (ReadWindow* axis : axes) axis->set_axes(axes);
}

}  // namespace shaper::resize
