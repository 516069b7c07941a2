#include "passes/resize/solver/axis_relation.h"

namespace shaper::resize {
namespace {

/// Readings with the same formulas are one, at any size.
SizeReadings without_twins(SizeReadings all) {
  for (auto at = all.begin(); at != all.end();) {
    const bool is_twin = std::any_of(all.begin(), at, [&](const SizeReading& earlier) {
      return earlier.size == at->size && earlier.start == at->start;
    });
    at = is_twin ? all.erase(at) : at + 1;
  }
  return all;
}

}  // namespace

Relation::Onward AxisRelation::onward(SizeId size, const SizeSystem& system) const {
  using Kind = axes::Link::Kind;
  if (!system.are_tied(size, from()) ||
      (link_->kind != Kind::window && link_->kind != Kind::slice && link_->kind != Kind::pad))
    return {};
  return {.size = to(),
          .stride = link_->kind == Kind::window ? link_->window.stride : link_->stride};
}

void AxisRelation::derive(SizeSystem& system, Dim formula) const {
  system.set(to(), system.lengths().plain(system.old(to()), formula, system.known(from())), op,
             from());
}

void AxisRelation::derive_operand(SizeSystem& system) const {
  const Length* result = system.known(to());
  if (result == nullptr) return;
  const Dim old = system.old(from());
  system.set(from(), system.lengths().plain(old, old + result->formula - result->old, result), op,
             to());
}

void AxisRelation::amend_paddings(Plan& plan, Dim before, Dim after) const {
  const axes::AxisMap map = axes::axis_map(op);
  const axes::Holder& holder = *map.find(axes::Holder::Kind::paddings);
  const size_t entry = 2 * (link_->axis - holder.axes[0]);
  if (shaper::decide(at_least(min(before, after), 0)) == Answer::no)
    refuse<Contradiction>(op, "its padding would be negative");
  plan.amend(op, holder.slot, entry, before);
  plan.amend(op, holder.slot, entry + 1, after);
}

std::string ReadRelation::outcome(const SizeSystem& system, const SizeReading& reading) const {
  return to_string(system.now(reading.size)) + " elements";
}

void ReadRelation::refuse_unread(const SizeSystem& system) const {
  refuse(op, "it makes {} elements of {}, and it is unclear how many at another size",
         to_string(system.old(to())), to_string(system.old(from())));
}

std::vector<Reading> ReadRelation::as_answers(const SizeSystem& system,
                                              const SizeReadings& all) const {
  std::vector<Reading> answers;
  for (const SizeReading& each : all) {
    const std::string result = outcome(system, each);
    answers.push_back({each.name, fmt::format("{}: {}", each.meaning, result), result});
  }
  return answers;
}

SizeReading ReadRelation::choose_among(SizeSystem& system, SizeReadings candidates) const {
  const SizeReadings all = without_twins(std::move(candidates));
  return all[all.size() == 1 ? 0 : system.questions().ask(doubt(system), as_answers(system, all))];
}

void ReadRelation::adopt(SizeSystem& system, const SizeReading& reading) const {
  reading.length != nullptr ? system.set(to(), reading.length, op, from())
                            : derive(system, reading.size);
}

SizeReading ReadRelation::choose_and_adopt(SizeSystem& system) const {
  SizeReading reading = choose_among(system, readings(system));
  adopt(system, reading);
  return reading;
}

void ReadRelation::decide(SizeSystem& system, Step step) {
  if (!system.follows(from())) return Relation::decide(system, step);
  const SizeReadings all = without_twins(readings(system));
  if (all.empty()) {
    if (step != Step::rest_stays) return;
    return system.changes(from()) ? refuse_unread(system) : system.keep(to(), op);
  }
  if (step == Step::certain && all.size() > 1 && outcomes_differ(as_answers(system, all))) return;
  chosen_ = choose_among(system, all);
  adopt(system, *chosen_);
}

const std::optional<SizeReading>& ReadRelation::chosen(SizeSystem& system) {
  if (chosen_) return chosen_;
  const Dim wanted = system.solution(to()).now;
  system.solution(from());
  const SizeReadings all = without_twins(readings(system));
  const auto fits = [&](const SizeReading& each) { return system.now(each.size) == wanted; };
  const auto first = std::ranges::find_if(all, fits);
  if (first == all.end()) return chosen_;
  if (std::ranges::count_if(all, fits) == 1 && !doubt(system).is_guess) return chosen_ = *first;
  std::vector<Reading> answers = as_answers(system, all);
  for (size_t i = 0; i < all.size(); ++i) answers[i].fits = fits(all[i]);
  return chosen_ = all[system.questions().ask(doubt(system), answers)];
}

}  // namespace shaper::resize
