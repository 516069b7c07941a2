#include "passes/resize/constants/indices.h"

#include "passes/analysis/regular_indices.h"

namespace shaper::resize {
namespace {

using Positions = std::vector<int64_t>;

/// A progression along an axis of the size system.
struct SizedProgression : Progression {
  SizeId along;
};

std::optional<SizedProgression> as_progression(const SizeSystem& system, const Positions& positions,
                                               const SizeIds& axes) {
  std::vector<int64_t> sizes;
  for (const SizeId axis : axes) sizes.push_back(system.old(axis).offset());
  const auto found = find_progression(positions, sizes);
  if (!found) return std::nullopt;
  return SizedProgression{*found, axes[found->axis]};
}

class KnownIndices : public Relation {
 public:
  KnownIndices(const Address& address, const SizeIds& related, Positions positions,
               std::optional<SizedProgression> progression)
      : Relation(address.op, related),
        address_(address),
        positions_(std::move(positions)),
        progression_(progression) {}

  void record(SizeSystem& system, Plan& plan) override {
    require_span_fits(system, address_);
    const Length& axis = system.solution(address_.axis);
    if (progression_ && system.changes(progression_->along) && !axis.changes)
      return require_progression_fits(system);
    if (!axis.changes && !(address_.span && system.changes(address_.span))) return;

    const std::set<int64_t> distinct(positions_.begin(), positions_.end());
    if (distinct.size() > 1 &&
        (distinct.size() < positions_.size() || axis.old == std::ssize(distinct)))
      refuse_table(axis);
    const Tensor indices = op.operand(address_.slot);
    const auto step = static_cast<size_t>(address_.column ? indices.shape()->back().offset() : 1);
    std::map<int64_t, Dim> moved;
    for (const int64_t old : distinct)
      moved[old] = moved_position(system, old, distinct.size() == 1);
    for (size_t i = 0; i < positions_.size(); ++i) {
      const Dim position = moved[positions_[i]];
      if (position == positions_[i]) continue;
      const auto changes = [&](SizeId size) {
        return size != address_.axis && size != address_.span && system.changes(size);
      };
      if (!indices.integers() || std::ranges::any_of(sizes, changes)) refuse_table(axis);
      plan.amend(op, address_.slot, i * step + address_.column.value_or(0), position);
    }
  }

 private:
  /// The list is continued, as positions that are looked up in a learned table are.
  void require_progression_fits(SizeSystem& system) const {
    const Dim count = system.solution(progression_->along).now;
    const Dim last = progression_->first + progression_->step * (count - 1);
    const Dim size = system.old(address_.axis);
    if (shaper::decide(at_most(last + 1, size)) == Answer::no) {
      refuse(op, "its indices would reach {}, in an axis of {} elements", to_string(last),
             to_string(size));
    }
    if (progression_->step < 0)
      refuse(op, "its indices count down, and it is unclear from where at another size");
  }

  /// The formula for one position that the structure of the axis does not place.
  Dim ask_for_position(SizeSystem& system, int64_t old) const {
    const Length& axis = system.solution(address_.axis);
    std::vector<Reading> readings;
    Dims positions;
    for (const auto& [anchor, name, meaning] : named_anchors) {
      const auto position = new_position(axis, old, anchor);
      if (!position || std::ranges::count(positions, *position) > 0) continue;
      const std::string now = to_string(system.now(*position));
      const bool is_middle = anchor == Anchor::share && floor_div(axis.old, 2) == old;
      readings.insert(is_middle ? readings.begin() : readings.end(),
                      {std::string(name), fmt::format("{}: {}", meaning, now), now});
      positions.insert(is_middle ? positions.begin() : positions.end(), *position);
    }
    if (readings.empty()) refuse_table(axis);
    const Doubt doubt{.topic = "index",
                      .op = op,
                      .pattern = std::to_string(old),
                      .text = fmt::format("its index {} is into {} elements, and there are now {}",
                                          old, to_string(axis.old), to_string(axis.now))};
    return positions[system.questions().ask(doubt, readings)];
  }

  Dim moved_position(SizeSystem& system, int64_t old, bool may_ask) const {
    const Length& axis = system.solution(address_.axis);
    const Dim old_span = address_.span ? system.old(address_.span) : 1;
    const Dim span = address_.span ? system.solution(address_.span).now : 1;
    if (old <= 0) return old;
    std::optional<Dim> position;
    if (old + old_span == axis.old) position = axis.now - span;
    if (!position) position = new_position(axis, old);
    if (const auto end = new_position(axis, old + old_span); end && !position)
      position = *end - span;
    if (!position && !may_ask) refuse_table(axis);
    position = system.now(position ? *position : ask_for_position(system, old));
    if (shaper::decide(at_least(*position, 0)) == Answer::no ||
        shaper::decide(at_most(*position + span, axis.now)) == Answer::no) {
      refuse<Contradiction>(op, "{} elements from position {} would not fit an axis of {}",
                            to_string(span), to_string(*position), to_string(axis.now));
    }
    return *position;
  }

  [[noreturn]] void refuse_table(const Length& axis) const {
    refuse(
        op, "its indices {} address an axis of {} elements, and it is unclear what they are for {}",
        describe_tensor(op, op.operand(address_.slot)), to_string(axis.old), to_string(axis.now));
  }

  Address address_;
  Positions positions_;
  std::optional<SizedProgression> progression_;
};

}  // namespace

bool relate_known_indices(SizeSystem& system, const Address& address, const SizeIds& index_axes) {
  auto positions = known_positions(address.op, address.slot, address.column);
  if (!positions) return false;
  if (positions->empty()) return true;
  const auto progression = as_progression(system, *positions, index_axes);
  const Dim size = system.old(address.axis);
  if (progression && system.old(progression->along) == size && std::abs(progression->step) == 1 &&
      (progression->step > 0 ? 0 : size - 1) == progression->first) {
    system.tie(progression->along, address.axis);
    return true;
  }
  SizeIds related = index_axes + SizeIds{address.axis};
  if (address.span) related.push_back(address.span);
  system.hold(address.axis, Hold::picked);
  system.relate<KnownIndices>(address, related, std::move(*positions), progression);
  return true;
}

void require_span_fits(SizeSystem& system, const Address& address) {
  if (!address.span) return;
  const Dim span = system.solution(address.span).now;
  const Dim size = system.solution(address.axis).now;
  if (shaper::decide(at_most(span, size)) == Answer::no) {
    refuse(address.op, "{} elements would not fit an axis of {}", to_string(span), to_string(size));
  }
}

}  // namespace shaper::resize
