// Windows, the pads that make room for them, and the upsamplings that undo them.

#include "passes/resize/solver/fixed_padding.h"
#include "passes/resize/solver/global_pool.h"
#include "passes/resize/solver/relations.h"

namespace shaper::resize {
namespace {

using axes::Link;

/// The axis of this old size that `length` was made of; of several, the earliest.
const Length* restored(const Length& length, Dim size) {
  const Length* found = nullptr;
  // The bound keeps the time linear in very deep models.
  constexpr int most_steps = 4096;
  const Length* earlier = &length;
  for (int step = 0; earlier != nullptr && step < most_steps; ++step, earlier = earlier->source) {
    if (earlier->old == size) found = earlier;
  }
  return found;
}

/// A relation between one axis of an operand and one of the result.
class AxisRelation : public Relation {
 public:
  AxisRelation(Operator of, Link link, SizeId from, SizeId to)
      : Relation(of, {from, to}), link_(std::move(link)) {}

  void propagate(SizeSystem& /*system*/) override {}

 protected:
  [[nodiscard]] SizeId from() const { return sizes[0]; }
  [[nodiscard]] SizeId to() const { return sizes[1]; }
  [[nodiscard]] const Link& link() const { return link_; }

  void derive(SizeSystem& system, Dim size) const {
    system.set(to(), system.lengths().plain(system.old(to()), size, system.known(from())), op,
               from());
  }

  /// For two sizes whose difference is fixed.
  void derive_operand(SizeSystem& system) const {
    if (system.known(to()) == nullptr) return;
    const Dim size = system.old(from()) + system.known(to())->now - system.old(to());
    system.set(from(), system.lengths().plain(system.old(from()), size), op, to());
  }

  void amend_paddings(Plan& plan, Dim before, Dim after) const {
    const axes::AxisMap map = axes::axis_map(op);
    const axes::Holder& holder = *map.find(axes::Holder::Kind::paddings);
    const size_t entry = 2 * (link_.axis - holder.axes[0]);
    if (decide(at_least(after, 0)) == Answer::no) refuse(op, "its padding would be negative");
    plan.amend(op, holder.slot, entry, before);
    plan.amend(op, holder.slot, entry + 1, after);
  }

 private:
  Link link_;
};

class WindowRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void propagate(SizeSystem& system) override {
    const Dim stride = link().window.stride;
    if (system.known(from()) == nullptr) return stride == 1 ? derive_operand(system) : void();
    const Dim size = system.known(from())->now;
    if (!system.changes(from())) return system.keep(to(), op, from());
    if (stride == 1 && system.old(from()) == system.old(to()))
      return system.set(to(), system.known(from()), op);
    derive(system, pads_as_same(link()) ? ceil_div(size, stride)
                                        : floor_div(size - window_span(link()), stride) + 1);
  }
};

/// A strided pool that fitted its input exactly does not show whether PyTorch rounds its size up.
/// It does where its readers say so.
class ExactPoolRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void propagate(SizeSystem& system) override {
    const Length* input = system.known(from());
    if (input != nullptr && (fits(input->now) || !input->now.is_number()))
      derive(system, rounded_down(input->now));
  }

  void assume(SizeSystem& system, Assumption assumption) override {
    if (system.known(from()) == nullptr) return Relation::assume(system, assumption);
    derive(system, rounded_down(system.known(from())->now));
  }

  void record(SizeSystem& system, Plan& plan) override {
    const Dim size = system.solution(from()).now;
    if (!size.is_number() || fits(size)) return;
    if (system.solution(to()).now == rounded_down(size)) {
      return plan.warn(
          op,
          "its window no longer fits the input exactly, and is assumed to round down; with "
          "ceil_mode, the original network would give one more element");
    }
    // With more padding, SAME would also put some before the input.
    if (window_span(link()) != 2 || link().window.stride != 2)
      refuse(op, "its readers need it to round its size up");
    if (plan.revision(op.ref()) == nullptr)
      plan.amend(op, "padding", static_cast<int64_t>(schema::Padding::SAME));
  }

  [[nodiscard]] static bool fits(const Link& window, Dim size) {
    return proven(divides(window.window.stride, size - window_span(window)));
  }

 private:
  [[nodiscard]] bool fits(Dim size) const { return fits(link(), size); }
  [[nodiscard]] Dim rounded_down(Dim size) const {
    return floor_div(size - window_span(link()), link().window.stride) + 1;
  }
};

/// A window whose SAME padding stands for a fixed one.
class FixedPaddingRelation : public AxisRelation {
 public:
  FixedPaddingRelation(Operator of, const Link& link, SizeId from, SizeId to, FixedPadding padding)
      : AxisRelation(of, link, from, to), padding_(padding) {}

  void propagate(SizeSystem& system) override {
    if (system.known(from()) == nullptr) return;
    derive(system, padding_.positions(link(), system.known(from())->now));
  }
  void record(SizeSystem& /*system*/, Plan& plan) override { plan_fixed_padding(plan, op); }

 private:
  FixedPadding padding_;
};

/// A pool whose window was the whole axis.
class GlobalPoolRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void propagate(SizeSystem& system) override { system.keep(to(), op); }
  void record(SizeSystem& system, Plan& plan) override {
    plan_global_pool(plan, op, link().axis, system.solution(from()).now);
  }
};

/// A transposed convolution gives `stride` elements for each that it is given, unless its result is
/// joined to something else.
class SpreadRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void assume(SizeSystem& system, Assumption assumption) override {
    if (!system.changes(from())) return Relation::assume(system, assumption);
    derive(system, system.old(to()) +
                       (system.known(from())->now - system.old(from())) * link().window.stride);
  }
};

/// A resampling whose result is joined to nothing restores the input's size, or keeps its factor.
class ResampleRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void assume(SizeSystem& system, Assumption assumption) override {
    if (!system.changes(from())) return Relation::assume(system, assumption);
    const Length& input = *system.known(from());
    const Length* earlier = restored(input, system.old(to()));
    const auto scaled = by_factor(input, system.old(to()));
    if (earlier != nullptr && (earlier->source == nullptr || !scaled))
      return system.set(to(), earlier, op);
    if (scaled) return derive(system, *scaled);
    if (assumption != Assumption::rest_stays) return;
    refuse(op,
           "it resamples {} elements to {}, which is neither a simple factor nor an earlier size",
           to_string(input.old), to_string(system.old(to())));
  }

 private:
  [[nodiscard]] std::optional<Dim> by_factor(const Length& input, Dim old_size) const {
    const auto from = input.old.number();
    const auto to = old_size.number();
    if (!from || !to || *from <= 0 || *to <= 1) return std::nullopt;
    if (*to % *from == 0) return input.now * (*to / *from);
    if (*from % *to == 0) return floor_div(input.now, *from / *to);
    const bool aligns_corners = op.node().options.scalar("align_corners") != 0;
    if (aligns_corners && *from > 1 && (*to - 1) % (*from - 1) == 0)
      return (input.now - 1) * ((*to - 1) / (*from - 1)) + 1;
    if (2 * *to % *from == 0) return floor_div(input.now * (2 * *to / *from), 2);
    return std::nullopt;
  }
};

class PadRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void propagate(SizeSystem& system) override {
    if (system.known(from()) == nullptr) return derive_operand(system);
    Lengths& lengths = system.lengths();
    const Dim after = system.old(to()) - system.old(from()) - link().start;
    system.set(to(),
               lengths.sum({lengths.unchanged(link().start), system.known(from()),
                            lengths.unchanged(after)}),
               op, from());
  }
};

/// A pad that states the SAME padding of the convolution after it.
class SamePadRelation : public AxisRelation {
 public:
  SamePadRelation(Operator of, const Link& link, SizeId from, SizeId to, Link window)
      : AxisRelation(of, link, from, to), window_(std::move(window)) {}

  void propagate(SizeSystem& system) override {
    const Length* input = system.known(from());
    if (input != nullptr) derive(system, input->now + same_padding(window_, input->now));
  }

  void record(SizeSystem& system, Plan& plan) override {
    const Dim total = system.solution(to()).now - system.solution(from()).now;
    amend_paddings(plan, floor_div(total, 2), total - floor_div(total, 2));
  }

 private:
  Link window_;
};

/// SPACE_TO_BATCH_ND pads as its convolution would, and then up to whole blocks.
class BlockPadRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void propagate(SizeSystem& system) override {
    if (system.known(from()) == nullptr) return;
    const Dim old_after = system.old(to()) * link().stride - system.old(from()) - link().start;
    derive(system, ceil_div(system.known(from())->now + link().start + min(old_after, link().start),
                            link().stride));
  }

  void record(SizeSystem& system, Plan& plan) override {
    amend_paddings(
        plan, link().start,
        system.solution(to()).now * link().stride - system.solution(from()).now - link().start);
  }
};

/// BATCH_TO_SPACE_ND crops what that has added.
class BlockCropRelation : public AxisRelation {
 public:
  using AxisRelation::AxisRelation;

  void assume(SizeSystem& system, Assumption assumption) override {
    if (system.known(from()) == nullptr) return Relation::assume(system, assumption);
    const Length& input = *system.known(from());
    if (const Length* earlier = restored(input, system.old(to())))
      return system.set(to(), earlier, op);
    if (assumption == Assumption::rest_stays)
      refuse(op, "it crops to {} elements, which is not an earlier size",
             to_string(system.old(to())));
  }

  void record(SizeSystem& system, Plan& plan) override {
    amend_paddings(
        plan, link().start,
        system.solution(from()).now * link().stride - system.solution(to()).now - link().start);
  }
};

/// The window of the one convolution that reads a pad, if the amounts are its SAME padding. Equal
/// amounts on both sides are how PyTorch pads, at any size.
std::optional<Link> window_padded_by(Operator pad, const Link& link, Dim size, Dim padded) {
  const Dim total = padded - size;
  if (!pad.result().has_one_reader() || link.start * 2 + 1 != total) return std::nullopt;
  const Operator reader(pad.module(), {pad.ref().graph, pad.result().value().uses[0].node});
  if (!reader[Role::filter] || reader[Role::input] != pad.result()) return std::nullopt;
  for (const Link& window : axes::axis_map(reader).links) {
    if (window.kind == Link::Kind::window && window.axis == link.axis && !pads_as_same(window) &&
        same_padding(window, size) == total)
      return window;
  }
  return std::nullopt;
}

void relate_pad(SizeSystem& system, Operator op, const Link& link, SizeId from, SizeId to) {
  if (op.is(OpCode::SPACE_TO_BATCH_ND)) return system.relate<BlockPadRelation>(op, link, from, to);
  if (const auto window = window_padded_by(op, link, system.old(from), system.old(to)))
    return system.relate<SamePadRelation>(op, link, from, to, *window);
  system.relate<PadRelation>(op, link, from, to);
}

void relate_sliding_window(SizeSystem& system, Operator op, const axes::AxisMap& map,
                           const Link& link, SizeId from, SizeId to) {
  if (pools_whole_axis(op, map, link)) return system.relate<GlobalPoolRelation>(op, link, from, to);
  if (const auto padding = FixedPadding::of(op, map, link); padding && system.has_fixed_paddings())
    return system.relate<FixedPaddingRelation>(op, link, from, to, *padding);
  if (!op[Role::filter] && !pads_as_same(link) && link.window.stride != 1 &&
      ExactPoolRelation::fits(link, system.old(from)) && system.has_fixed_paddings())
    return system.relate<ExactPoolRelation>(op, link, from, to);
  system.relate<WindowRelation>(op, link, from, to);
}

}  // namespace

void relate_window(SizeSystem& system, Operator op, const axes::AxisMap& map, const Link& link,
                   SizeId from, SizeId to) {
  switch (link.kind) {
    case Link::Kind::spread: return system.relate<SpreadRelation>(op, link, from, to);
    case Link::Kind::resample: return system.relate<ResampleRelation>(op, link, from, to);
    case Link::Kind::pad: return relate_pad(system, op, link, from, to);
    case Link::Kind::crop: return system.relate<BlockCropRelation>(op, link, from, to);
    default: return relate_sliding_window(system, op, map, link, from, to);
  }
}

}  // namespace shaper::resize
