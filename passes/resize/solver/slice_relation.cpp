// A slice that takes part of an axis. Each of its bounds counts from the front, from the back, or
// from where two joined pieces meet, unless its readers say how much it takes.

#include "passes/resize/solver/relations.h"

namespace shaper::resize {
namespace {

class SliceRelation : public Relation {
 public:
  SliceRelation(Operator of, const axes::Link& link, SizeId from, SizeId to)
      : Relation(of, {from, to}), axis_(link.axis), start_(link.start), stride_(link.stride) {}

  void propagate(SizeSystem& system) override { is_guess_ &= system.known(to()) != nullptr; }

  void assume(SizeSystem& system, Assumption assumption) override {
    if (!system.changes(from())) return Relation::assume(system, assumption);
    const Length& whole = *system.known(from());
    const Dim count = system.old(to());
    if (reverses(system))
      return system.set(to(), system.lengths().plain(count, whole.now, &whole), op);
    const auto [begin, end] = old_bounds(system);
    const Length* exact = stride_ == 1 ? system.lengths().section(whole, begin, end) : nullptr;
    if (exact != nullptr) return system.set(to(), exact, op);
    const auto first = is_phase() ? begin : new_position(whole, begin, Guessing::nearest_end);
    const auto last = new_position(whole, end, Guessing::nearest_end);
    if (first && last) {
      const Dim now = ceil_div(*last - *first, stride_);
      const auto is_plain = [&](Dim bound) {
        return new_position(whole, bound) || bound == 1 || bound == whole.old - 1;
      };
      is_guess_ = !is_phase() && !(is_plain(begin) && is_plain(end));
      if (count != 1 || now == 1 || is_phase())
        return system.set(to(), system.lengths().plain(count, now, &whole), op);
    }
    if (assumption == Assumption::rest_stays) refuse_bounds(system);
  }

  void record(SizeSystem& system, Plan& plan) override {
    const Length& whole = system.solution(from());
    const Dim count = system.solution(to()).now;
    if (reverses(system)) return record_reversal(plan, whole);
    const Dim span = (count - 1) * stride_ + 1;
    const Dim begin = new_begin(system, whole, span);
    if (is_guess_) {
      const auto [first, last] = old_bounds(system);
      plan.warn(
          op,
          fmt::format(
              "its bounds {}:{} on axis {} are assumed to keep their distance from the nearer end",
              to_string(first), to_string(last), axis_));
    }
    if (decide(at_least(begin, 0)) == Answer::no ||
        decide(at_most(begin + span, whole.now)) == Answer::no) {
      refuse(op, "it would take {} elements from position {} of {} {}", to_string(count),
             to_string(begin), describe(op.module()[op.ref().graph], op[Role::input].id()),
             to_string(plan.sizes(op[Role::input])));
    }
    const bool reaches_end =
        old_bounds(system).second == whole.old && count == ceil_div(whole.now - begin, stride_);
    plan.amend_cut(op, axes::axis_map(op), axis_, begin, reaches_end ? whole.now : begin + span);
  }

 private:
  [[nodiscard]] SizeId from() const { return sizes[0]; }
  [[nodiscard]] SizeId to() const { return sizes[1]; }
  /// Whether it takes one of each block of `stride`, as `x[1::2]` does.
  [[nodiscard]] bool is_phase() const {
    return stride_ != 1 && proven(at_most(start_ + 1, stride_));
  }
  [[nodiscard]] bool reverses(const SizeSystem& system) const {
    return stride_ == -1 && system.old(to()) == system.old(from());
  }

  /// A last step that passes the end of the axis counts as ending there.
  [[nodiscard]] std::pair<Dim, Dim> old_bounds(const SizeSystem& system) const {
    if (!follows_from_input_sizes(start_) || !proven(at_least(stride_, 1))) refuse_bounds(system);
    const Dim next = start_ + system.old(to()) * stride_;
    return {start_,
            proven(at_least(next, system.old(from()))) ? system.old(from()) : next - stride_ + 1};
  }

  Dim new_begin(SizeSystem& system, const Length& whole, Dim span) const {
    if (!whole.changes && !follows_from_input_sizes(start_)) return start_;
    const auto [begin, end] = old_bounds(system);
    if (begin == 0 || is_phase()) return begin;
    if (end == whole.old && (begin == whole.old - 1 || system.changes(to()) == whole.changes))
      return whole.now - span;
    if (const auto exact = new_position(whole, begin); exact && end != whole.old) return *exact;
    if (const auto exact = new_position(whole, end)) return *exact - span;
    const Dim margin = whole.old - (end - begin);
    if (!is_guess_ && system.changes(to()) &&
        (begin == floor_div(margin, 2) || begin == ceil_div(margin, 2))) {
      return begin == floor_div(margin, 2) ? floor_div(whole.now - span, 2)
                                           : ceil_div(whole.now - span, 2);
    }
    const auto first = new_position(whole, begin, Guessing::nearest_end);
    const auto last = new_position(whole, end, Guessing::nearest_end);
    if (!first || !last ||
        decide(equal(ceil_div(*last - *first, stride_), system.solution(to()).now)) == Answer::no)
      refuse_bounds(system);
    return *first;
  }

  void record_reversal(Plan& plan, const Length& whole) const {
    plan.amend_cut(op, axes::axis_map(op), axis_, whole.now - 1, -max_size);
  }

  [[noreturn]] void refuse_bounds(const SizeSystem& system) const {
    refuse(
        op,
        "it takes {} of the {} elements of axis {} from position {}, and it is unclear where that "
        "lies at another size; a loop that was unrolled cannot be resized",
        to_string(system.old(to())), to_string(system.old(from())), axis_, to_string(start_));
  }

  size_t axis_;
  Dim start_;
  Dim stride_;
  /// Whether a bound further than one element from either end was tied to the nearer one.
  bool is_guess_ = false;
};

}  // namespace

void relate_slice(SizeSystem& system, Operator op, const axes::Link& link, SizeId from, SizeId to) {
  system.hold(from);
  system.relate<SliceRelation>(op, link, from, to);
}

}  // namespace shaper::resize
