#include "passes/resize/solver/size_system.h"

#include <set>

#include "ir/lookup.h"

namespace shaper::resize {
namespace {

[[noreturn]] void refuse_pinned(Operator op, Tensor tensor, size_t axis) {
  const std::vector<Tensor> operands = op.operands();
  const auto slot = static_cast<size_t>(std::ranges::find(operands, tensor) - operands.begin());
  const std::string size = to_string((*tensor.shape())[axis]);
  if (op.is(OpCode::FULLY_CONNECTED) && slot == op.slot(Role::weights) && axis == 1)
    refuse<FixedByWeights>(op, "this dense layer takes {} features, since its weights {} are {}",
                           size, describe_tensor(op, tensor), to_string(tensor.shape()));
  const std::string_view role =
      slot < operands.size() ? info(op.code()).operand_name(slot) : "result";
  const std::string why = fmt::format("axis {} of its {} {} must keep the size {}", axis, role,
                                      describe_with_shape(op, tensor), size);
  // An operator of which nothing is known may well take other sizes.
  if (op.has(Trait::opaque) || op.has(Trait::stablehlo)) refuse(op, "{}", why);
  refuse<FixedByWeights>(op, "{}", why);
}

}  // namespace

void Relation::decide(SizeSystem& system, Step step) {
  if (step != Step::rest_stays) return;
  system.settle(*std::ranges::find(sizes, nullptr, [&](SizeId size) { return system.known(size); }),
                op);
}

SizeId SizeSystem::add_size(Dim old) {
  if (spare_sizes_.empty()) {
    spare_sizes_.push_back(static_cast<uint32_t>(sizes_.size()));
    sizes_.emplace_back();
  }
  const SizeId id(members_.size());
  members_.push_back({.parent = id, .size = spare_sizes_.back()});
  spare_sizes_.pop_back();
  sizes_[members_.back().size].old = old;
  return id;
}

SizeId SizeSystem::root(SizeId size) const {
  while (members_[size.index()].parent != size) {
    SizeId& parent = members_[size.index()].parent;
    size = parent = members_[parent.index()].parent;
  }
  return size;
}

[[gnu::flatten]] void SizeSystem::tie(SizeId a, SizeId b) {
  const auto [first, second] = std::minmax({root(a), root(b)});
  Member& member = members_[second.index()];
  Size& kept = sizes_[members_[first.index()].size];
  Size& joined = sizes_[member.size];
  // Sizes that only a run shows to be equal, or to broadcast, have no common old value.
  if (first == second || kept.old != joined.old) return;
  kept.hold = std::max(kept.hold, std::exchange(joined.hold, Hold::none));
  kept.is_stated |= std::exchange(joined.is_stated, false);
  kept.is_input |= std::exchange(joined.is_input, false);
  member.parent = first;
  spare_sizes_.push_back(member.size);
}

void SizeSystem::pin(SizeId size, Operator op, Tensor tensor, size_t axis) {
  pins_.push_back({size, op.ref(), tensor.ref(), static_cast<uint32_t>(axis)});
}

void SizeSystem::refuse_for(const Pin& pin) const {
  refuse_pinned({module_, pin.op}, {module_, pin.tensor}, pin.axis);
}

SharedLink SizeSystem::share(const axes::Link& link) {
  constexpr size_t most_compared = 16;
  for (const SharedLink& known : links_ | std::views::reverse | std::views::take(most_compared)) {
    if (*known == link) return known;
  }
  return links_.emplace_back(std::make_shared<axes::Link>(link));
}

const PaddingHabits& SizeSystem::habits() {
  if (!habits_) habits_.emplace(module_);
  return *habits_;
}

Hold SizeSystem::hold_of(SizeId size, int depth) const {
  Hold hold = at(size).hold;
  if (depth == 0) return hold;
  for (const uint32_t index : at(size).relations) {
    if (hold == Hold::picked) break;
    const SizeId product = relations_[index]->product_of(size, *this);
    if (product && !follows(product)) hold = std::max(hold, hold_of(product, depth - 1));
  }
  return hold;
}

std::vector<int64_t> SizeSystem::later_divisors(SizeId size) const {
  int steps_left = 1024;
  std::vector<int64_t> blocks;
  std::set<int64_t, std::greater<>> strides;
  std::set<SizeId> seen{root(size)};
  std::deque<std::pair<SizeId, Dim>> next{{size, 1}};
  for (; !next.empty(); next.pop_front()) {
    const auto [from, stride] = next.front();
    if (stride.is_number() && stride.offset() > 1) strides.insert(stride.offset());
    for (const uint32_t index : at(from).relations) {
      if (--steps_left < 0) break;
      const Relation::Onward onward = relations_[index]->onward(from, *this);
      if (const auto block = (onward.block * stride).number();
          block && *block > 1 && onward.block != 1)
        blocks.push_back(*block);
      if (onward.size && seen.insert(root(onward.size)).second)
        next.emplace_back(onward.size, stride * onward.stride);
    }
  }
  blocks.insert(blocks.end(), strides.begin(), strides.end());
  return blocks;
}

LengthList SizeSystem::changed_from(Dim old) const {
  const auto found = old.is_number() ? changed_.find(old.offset()) : changed_.end();
  return found == changed_.end() ? LengthList{} : found->second;
}

void SizeSystem::set(SizeId size, const Length* value, Operator op, SizeId cause) {
  Size& unknown = at(size);
  const bool is_positive = value->now.is_number() && value->now.offset() > 0;
  if (value->changes && !is_positive &&
      decide(at_least(value->now, min(value->old, 1))) == Answer::no) {
    refuse<Contradiction>(op, "a size of {} would become {}", to_string(value->old),
                          to_string(value->now));
  }
  const Pin* const pin = cause ? at(cause).pin : nullptr;
  if (unknown.value == nullptr) {
    unknown.value = value;
    unknown.pin = pin;
    if (value->old.is_number() && value->now != value->old) {
      LengthList& alike = changed_[value->old.offset()];
      const auto is_twin = [&](const Length* other) {
        return other->now == value->now && other->root == value->root;
      };
      if (std::ranges::none_of(alike, is_twin)) alike.push_back(value);
    }
    for (const uint32_t index : unknown.relations) {
      pending_.add(index);
      if (!value->follows) continue;
      is_affected_[index] = true;
      reached_.push_back(index);
    }
    return;
  }
  const Pin* const in_the_way = unknown.pin != nullptr ? unknown.pin : pin;
  if (in_the_way != nullptr && unknown.value->changes != value->changes) refuse_for(*in_the_way);
  if (unknown.value != value && decide(equal(unknown.value->now, value->now)) == Answer::no) {
    refuse<Contradiction>(
        op, "a size of {} would become {} here, but it is tied to one that becomes {}",
        to_string(value->old), to_string(value->now), to_string(unknown.value->now));
  }
}

void SizeSystem::keep(SizeId size, Operator op, SizeId cause) {
  if (known(size) == nullptr || changes(size)) set(size, lengths_.unchanged(old(size)), op, cause);
}

void SizeSystem::settle(const LooseEnd& end) {
  const SizeId size = end.axes[end.axis];
  // Ones and twos are everywhere.
  const bool may_follow = at(size).is_stated && !at(size).is_input && old(size).offset() > 2;
  LengthList options = may_follow ? changed_from(old(size)) : LengthList{};
  // The two axes of a grid follow different sides, of which one may stay.
  const auto is_other_side = [&](const Length* option) {
    return std::ranges::any_of(end.axes, [&](SizeId other) {
      return follows(other) && known(other)->root == option->root;
    });
  };
  if (options.empty() || (std::ranges::count(kept_sides_, old(size)) > 0 &&
                          std::ranges::all_of(options, is_other_side)))
    return keep(size, end.op);
  // A constant with data along it is likelier to be learned than to be made from the size.
  const auto unlikely = std::ranges::stable_partition(options, [&](const Length* option) {
    return at(size).hold != Hold::data && !is_other_side(option);
  });
  options.insert(unlikely.begin(), lengths_.unchanged(old(size)));
  std::vector<Reading> readings;
  std::map<std::string, size_t> named;
  for (const Length* option : options) {
    const std::string name = option->follows ? option->name() : "keep";
    const std::string now = to_string(option->now);
    readings.push_back({numbered(name, named[name]++),
                        option->follows ? "it is that size, now " + now : "it stays", now});
  }
  const Doubt doubt{
      .topic = "length",
      .op = end.op,
      .pattern = fmt::format("{} {}", to_string(old(size)), end.axis),
      .text = fmt::format("a constant gives it an axis of {}, which equals a size that changes",
                          to_string(old(size))),
      .names_sizes = true};
  set(size, options[questions_->ask(doubt, readings)], end.op);
}

void SizeSystem::reset() {
  lengths_ = Lengths(module_.formulas);
  changed_.clear();
  kept_sides_.clear();
  pending_ = {};
  undecided_ = {};
  reached_.clear();
  is_affected_.assign(relations_.size(), false);
  for (Size& size : sizes_) {
    size.value = nullptr;
    size.pin = nullptr;
    size.relations.clear();
  }
  // Nothing is tied from now on, so every way to a root can be a single step.
  for (Member& member : members_) member.parent = members_[member.parent.index()].parent;
  for (uint32_t index = 0; index < relations_.size(); ++index) {
    relations_[index]->forget();
    for (const SizeId size : relations_[index]->sizes) at(size).relations.push_back(index);
  }
}

const Length* SizeSystem::length_of(const Given& given, std::span<const Given> earlier_axes) {
  for (const Given& rest : earlier_axes) {
    const Dim front = given.old - rest.old;
    if (rest.value != rest.old && questions_->is_fixed(front) && given.value == front + rest.value)
      return lengths_.sum({lengths_.unchanged(front), known(rest.size)});
  }
  return lengths_.given(old(given.size), given.value, given.axis);
}

void SizeSystem::give(const Given& given, std::span<const Given> earlier_axes) {
  if (given.value == given.old) kept_sides_.push_back(given.old);
  const Length* const other = known(given.size);
  if (other == nullptr) return set(given.size, length_of(given, earlier_axes), {});
  if (decide(equal(other->now, given.value)) != Answer::no) return;
  fail_at<Contradiction>(locus_of(module_, given.input.ref()),
                         "input {} would have a size of {}, which the model ties to one of {}",
                         describe_port(module_, given.input.ref()), to_string(given.value),
                         to_string(other->now));
}

void SizeSystem::apply(const Pin& pin) {
  if (changes(pin.size)) refuse_for(pin);
  keep(pin.size, {module_, pin.op});
  if (at(pin.size).pin == nullptr) at(pin.size).pin = &pin;
}

void SizeSystem::propagate() {
  while (!pending_.empty()) relations_[pending_.take()]->propagate(*this);
  for (const uint32_t index : reached_) {
    if (is_open(*relations_[index])) undecided_.add({Step::certain, index});
  }
  reached_.clear();
}

bool SizeSystem::is_open(const Relation& relation) const {
  return std::ranges::any_of(relation.sizes, [&](SizeId size) { return known(size) == nullptr; });
}

void SizeSystem::decide_all() {
  for (propagate(); !undecided_.empty(); propagate()) {
    const auto [step, index] = undecided_.take();
    Relation& relation = *relations_[index];
    if (!is_open(relation)) continue;
    relation.decide(*this, step);
    const bool has_news = !pending_.empty();
    if (!has_news && step == Step::rest_stays)
      fail<InternalError>("{} left its sizes open",
                          describe(relation.op.module(), relation.op.ref()));
    const Step next{static_cast<uint8_t>(static_cast<int>(step) + 1)};
    undecided_.add({has_news ? Step::certain : next, index});
  }
}

void SizeSystem::solve(const std::vector<Given>& given, Questions& questions) {
  questions_ = &questions;
  reset();
  for (size_t at = 0; at < given.size(); ++at)
    give(given[at], std::span(given).first(at).last(given[at].axis));
  propagate();
  for (const Pin& pin : pins_) {
    apply(pin);
    propagate();
  }
  decide_all();
  for (const LooseEnd& end : loose_ends_) {
    const SizeId size = end.axes[end.axis];
    if (known(size) != nullptr || !at(size).is_stated) continue;
    settle(end);
    decide_all();
  }
}

const Length& SizeSystem::solution(SizeId size) {
  Size& unknown = at(size);
  if (unknown.value == nullptr) unknown.value = lengths_.unchanged(unknown.old);
  return *unknown.value;
}

void SizeSystem::record(Plan& plan) {
  for (size_t index = 0; index < relations_.size(); ++index) {
    if (is_affected_[index]) relations_[index]->record(*this, plan);
  }
}

}  // namespace shaper::resize
