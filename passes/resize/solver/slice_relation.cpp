// A slice that takes part of an axis. Each of its bounds counts from the front, from the back, or
// from where two joined pieces meet, unless its readers say how much it takes.

#include "passes/analysis/movement.h"
#include "passes/resize/solver/axis_relation.h"
#include "passes/resize/solver/relations.h"

namespace shaper::resize {
namespace {

/// Whether a slice and one other make up an axis, and are joined again.
bool is_piece_of_roll(Operator slice, size_t axis) {
  const Tensor input = slice[Role::input];
  if (!slice.result().has_one_reader()) return false;
  const Operator join = reader_at(slice, slice.result().value().uses[0]);
  const Tensors pieces = join.operands();
  return join.is(OpCode::CONCATENATION) && pieces.size() == 2 && same_shape(join.result(), input) &&
         join.result().dims()[axis] != slice.result().dims()[axis] &&
         std::ranges::all_of(pieces, [&](Tensor piece) {
           return is_slice(piece.producer()) && piece.producer()[Role::input] == input;
         });
}

/// How many slices of its input give as much as it does, itself included.
int64_t count_alike(Operator slice) {
  constexpr size_t most_readers = 64;
  return std::ranges::count_if(
      slice[Role::input].value().uses | std::views::take(most_readers), [&](const Use& use) {
        const Operator reader = reader_at(slice, use);
        return is_slice(reader) && same_shape(reader.result(), slice.result());
      });
}

/// Whether slices of one size go through all of an axis, as the steps of a loop did.
bool is_unrolled_step(Operator slice, Dim size, Dim count) {
  const int64_t alike = count_alike(slice);
  constexpr int64_t plenty = 16;
  return alike >= plenty || (alike >= 3 && proven(at_least(alike * count + count, size)));
}

class SliceRelation : public ReadRelation {
 public:
  using ReadRelation::ReadRelation;

  void record(SizeSystem& system, Plan& plan) override {
    const Length& whole = system.solution(from());
    const Dim count = system.solution(to()).now;
    const axes::AxisMap map = axes::axis_map(op);
    if (!whole.changes && !system.changes(to())) return;
    if (reverses(system)) return plan.amend_cut(op, map, link().axis, whole.now - 1, -max_size);
    if (!has_known_bounds()) refuse_unread(system);
    const Dim span = (count - 1) * link().stride + 1;
    const std::optional<SizeReading>& reading = chosen(system);
    const Dim begin = system.now(reading ? reading->start : begin_for_readers(system));
    if (shaper::decide(at_least(begin, 0)) == Answer::no ||
        shaper::decide(at_most(begin + span, whole.now)) == Answer::no) {
      refuse<Contradiction>(op, "it would take {} elements from position {} of {} {}",
                            to_string(count), to_string(begin),
                            describe_tensor(op, op[Role::input]),
                            to_string(plan.sizes(op[Role::input])));
    }
    const bool reaches_end =
        old_end(system) == whole.old && count == ceil_div(whole.now - begin, link().stride);
    plan.amend_cut(op, map, link().axis, begin, reaches_end ? whole.now : begin + span);
  }

  void decide(SizeSystem& system, Step step) override {
    if (system.known(from()) == nullptr && step == Step::backward && drops_first(system))
      return derive_operand(system);
    ReadRelation::decide(system, step);
  }

 private:
  [[nodiscard]] bool drops_first(const SizeSystem& system) const {
    return old_begin() == 1 && link().stride == 1 && old_end(system) == system.old(from());
  }
  [[nodiscard]] Dim old_begin() const { return link().start; }
  /// A last step that passes the end of the axis counts as ending there.
  [[nodiscard]] Dim old_end(const SizeSystem& system) const {
    const Dim next = old_begin() + system.old(to()) * link().stride;
    return proven(at_least(next, system.old(from()))) ? system.old(from())
                                                      : next - link().stride + 1;
  }
  [[nodiscard]] bool has_known_bounds() const {
    return follows_from_input_sizes(old_begin()) && proven(at_least(link().stride, 1));
  }
  /// Whether it takes one of each block of `stride`, as `x[1::2]` does.
  [[nodiscard]] bool is_phase() const {
    return link().stride != 1 && proven(at_most(old_begin() + 1, link().stride));
  }
  [[nodiscard]] bool reverses(const SizeSystem& system) const {
    return link().stride == -1 && system.old(to()) == system.old(from());
  }

  /// Adds the reading in which the bounds have these anchors in `whole`, if they do.
  void add_anchored(const SizeSystem& system, const Length& whole, const NamedAnchor& first,
                    Anchor last, SizeReadings& all) const {
    const auto begin = is_phase() ? old_begin() : new_position(whole, old_begin(), first.anchor);
    auto end = new_position(whole, old_end(system), last);
    if (!begin || !end) return;
    const Dim count = ceil_div(*end - *begin, link().stride);
    // One position does not become a stretch.
    if (system.old(to()) == 1 && count != 1 && !is_phase()) return;
    all.push_back({std::string(first.name), first.meaning, count, *begin});
  }

  SizeReadings roll_readings(SizeSystem& system) const {
    const Length& input = *system.known(from());
    const Length& whole = *system.lengths().plain(input.old, input.formula);
    const Dim cut = old_begin() == 0 ? old_end(system) : old_begin();
    const bool is_front_shorter = proven(at_most(2 * cut, whole.old));
    SizeReadings all;
    const auto add = [&](Anchor anchor, std::string_view name, std::string_view meaning) {
      add_anchored(system, whole, {anchor, name, meaning}, anchor, all);
    };
    if (cut == ceil_div(whole.old, 2))
      add(Anchor::share_up, "half", "it rolls by half of the axis");
    if (cut == floor_div(whole.old, 2)) add(Anchor::share, "half_back", "it rolls back by half");
    add(is_front_shorter ? Anchor::start : Anchor::end, "shift", "the shorter piece stays");
    if (all.size() > 1 || (cut != 1 && cut != whole.old - 1))
      add(is_front_shorter ? Anchor::end : Anchor::start, "rest", "the longer piece stays");
    return all;
  }

  /// Those in which it cuts the axis back to a size that it had. One is certain after a pad that
  /// filled the axis up.
  [[nodiscard]] SizeReadings restorations(const Length& whole, Dim count, bool only_certain) const {
    SizeReadings all;
    if (link().stride != 1 || count == 1) return all;
    for (const Length* earlier : earlier_lengths(whole, count) | std::views::reverse) {
      const Length* next = &whole;
      while (next != earlier && !(next->is_filled_up && next->source->formula == earlier->formula))
        next = next->source;
      if (only_certain && next == earlier) continue;
      const bool is_centred = old_begin() == floor_div(whole.old - count, 2);
      if (old_begin() != 0 && !is_centred) continue;
      all.push_back(
          {numbered("restore", all.size()), "it restores an earlier size", earlier->formula,
           old_begin() == 0 ? 0 : floor_div(whole.formula - earlier->formula, 2), earlier});
    }
    return all;
  }

  /// Those in which it drops what does not fill a block that later operators divide the axis by.
  void add_whole_blocks(const SizeSystem& system, SizeReadings& all) const {
    const Length& whole = *system.known(from());
    if (old_begin() != 0 || link().stride != 1 || count_alike(op) > 1) return;
    for (const int64_t block : system.later_divisors(to())) {
      if (floor_div(whole.old, block) * block != system.old(to())) continue;
      all.push_back({fmt::format("multiple{}", block), "it keeps whole blocks",
                     floor_div(whole.formula, block) * block});
    }
  }

  /// Those in which `count` elements lie in the middle.
  void add_centred(const SizeSystem& system, Dim count, SizeReadings& all) const {
    const Length& whole = *system.known(from());
    const Dim margin = whole.old - system.old(to());
    if (link().stride != 1 || old_begin() == 0 || old_end(system) == whole.old) return;
    if (old_begin() == ceil_div(margin, 2) && system.old(to()) == 1)
      all.push_back({"middle", "it takes element n/2", count, floor_div(whole.formula, 2)});
    if (old_begin() == floor_div(margin, 2))
      all.push_back({"centre", "it crops the centre", count, floor_div(whole.formula - count, 2)});
    if (old_begin() == ceil_div(margin, 2)) {
      all.push_back({"centre_up", "it crops the centre, rounding up", count,
                     ceil_div(whole.formula - count, 2)});
    }
  }

  [[nodiscard]] SizeReadings anchored_readings(const SizeSystem& system) const {
    const Length& whole = *system.known(from());
    const Dim count = system.old(to());
    SizeReadings all;
    if (is_unrolled_step(op, whole.old, count)) return all;
    if (proven(at_most(2 * count, whole.old))) add_centred(system, count, all);
    const bool is_half =
        count != 1 && (count == floor_div(whole.old, 2) || count == ceil_div(whole.old, 2));
    for (const bool is_early : {true, false}) {
      for (const NamedAnchor& each : named_anchors) {
        if (is_early == (is_half == (each.anchor >= Anchor::share)))
          add_anchored(system, whole, each, each.anchor, all);
      }
    }
    add_anchored(system, whole, {Anchor::start, "margins", "it keeps both margins"}, Anchor::end,
                 all);
    add_centred(system, count, all);
    return all;
  }

  SizeReadings readings(SizeSystem& system) const override {
    const Length& whole = *system.known(from());
    if (reverses(system)) return {{.size = whole.formula}};
    if (!has_known_bounds()) return {};
    SizeReadings all = restorations(whole, system.old(to()), true);
    if (!all.empty()) return all;
    const Length* exact = link().stride == 1
                              ? system.lengths().section(whole, old_begin(), old_end(system))
                              : nullptr;
    if (exact != nullptr && whole.changes)
      return {
          {.size = exact->formula, .start = *new_position(whole, old_begin()), .length = exact}};
    if (is_piece_of_roll(op, link().axis)) return roll_readings(system);
    all = restorations(whole, system.old(to()), false);
    // Taking a fixed number off the end gives that size too, as after a causal convolution.
    if (all.size() == 1 && old_begin() == 0 && (whole.formula - all[0].size).is_number())
      return all;
    add_whole_blocks(system, all);
    const size_t others = all.size();
    add_anchored(system, whole, {Anchor::edge, "edges", "it keeps its distances from the ends"},
                 Anchor::edge, all);
    if (all.size() == others) std::ranges::move(anchored_readings(system), std::back_inserter(all));
    return all;
  }

  /// For a result whose readers need a size that no reading gives.
  Dim begin_for_readers(SizeSystem& system) const {
    const Length& whole = system.solution(from());
    const Dim count = system.solution(to()).formula;
    const Dim span = (count - 1) * link().stride + 1;
    const Dim end = old_end(system);
    if (old_begin() == 0 || is_phase()) return old_begin();
    if (drops_first(system) && system.old(to()) != 1) {
      refuse<Contradiction>(op, "it drops the first of {} elements, and its readers need {}",
                            to_string(whole.now), to_string(system.now(count)));
    }
    if (end == whole.old) return whole.formula - span;
    if (whole.follows) {
      if (const auto exact = new_position(whole, old_begin())) return *exact;
      if (const auto exact = new_position(whole, end)) return *exact - span;
    }
    SizeReadings all;
    add_centred(system, count, all);
    if (!all.empty() && whole.follows) return all[0].start;
    if (!system.follows(to())) refuse_unread(system);
    all.push_back({"start", "it keeps its start", count, old_begin()});
    all.push_back({"end", "it keeps its distance from the end", count,
                   whole.formula - (whole.old - end) - span});
    return choose_among(system, all).start;
  }

  [[nodiscard]] std::string outcome(const SizeSystem& system,
                                    const SizeReading& reading) const override {
    const Dim begin = system.now(reading.start);
    return fmt::format("{}:{}", to_string(begin),
                       to_string(begin + (system.now(reading.size) - 1) * link().stride + 1));
  }

  [[nodiscard]] Doubt doubt(const SizeSystem& system) const override {
    const Dim size = system.old(from());
    const bool rolls = is_piece_of_roll(op, link().axis);
    const Dim count = system.old(to());
    const auto from_nearer_end = [&](Dim bound) {
      return to_string(proven(at_most(2 * bound, size)) ? bound : bound - size);
    };
    return {.topic = rolls ? "roll" : "slice",
            .op = op,
            .pattern = rolls
                           ? to_string(min(count, size - count))
                           : from_nearer_end(old_begin()) + ":" + from_nearer_end(old_end(system)),
            .text = fmt::format("its bounds take {}:{} of {} elements, and axis {} now has {}",
                                to_string(old_begin()), to_string(old_end(system)), to_string(size),
                                link().axis, to_string(system.known(from())->now))};
  }

  [[noreturn]] void refuse_unread(const SizeSystem& system) const override {
    refuse(
        op,
        "it takes {} of the {} elements of axis {} from position {}, and it is unclear where that "
        "lies at another size; a loop that was unrolled cannot be resized",
        to_string(system.old(to())), to_string(system.old(from())), link().axis,
        to_string(old_begin()));
  }
};

}  // namespace

void relate_slice(SizeSystem& system, Operator op, const axes::Link& link, SizeId from, SizeId to) {
  system.hold(from, Hold::picked);
  system.relate<SliceRelation>(op, link, from, to);
}

}  // namespace shaper::resize
