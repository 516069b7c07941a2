#include "passes/resize/solver/size_system.h"

#include "ir/lookup.h"
#include "ir/tensor/constants.h"
#include "passes/resize/solver/fixed_padding.h"

namespace shaper::resize {
namespace {

[[noreturn]] void refuse_pinned(Operator op, Tensor tensor, size_t axis) {
  const std::vector<Tensor> operands = op.operands();
  const auto slot = static_cast<size_t>(std::ranges::find(operands, tensor) - operands.begin());
  const std::string name = describe(op.module()[op.ref().graph], tensor.id());
  const std::string size = to_string((*tensor.shape())[axis]);
  if (op.is(OpCode::FULLY_CONNECTED) && slot == op.slot(Role::weights) && axis == 1)
    refuse(op, "this dense layer takes {} features, since its weights {} are {}", size, name,
           to_string(tensor.shape()));
  const std::string_view role =
      slot < operands.size() ? info(op.code()).operand_name(slot) : "result";
  refuse(op, "axis {} of its {} {} {} must keep the size {}", axis, role, name,
         to_string(tensor.shape()), size);
}

}  // namespace

void Relation::assume(SizeSystem& system, Assumption assumption) {
  if (assumption != Assumption::rest_stays) return;
  system.keep(*std::ranges::find(sizes, nullptr, [&](SizeId size) { return system.known(size); }),
              op);
}

SizeId SizeSystem::add_size(Dim old) {
  const SizeId id(sizes_.size());
  sizes_.push_back({.old = old, .parent = id});
  return id;
}

SizeId SizeSystem::root(SizeId size) const {
  while (sizes_[size.index()].parent != size) {
    SizeId& parent = sizes_[size.index()].parent;
    size = parent = sizes_[parent.index()].parent;
  }
  return size;
}

void SizeSystem::tie(SizeId a, SizeId b) {
  // Sizes that only a run shows to be equal, or to broadcast, have no common old value.
  if (old(a) != old(b)) return;
  const auto [first, second] = std::minmax({root(a), root(b)});
  sizes_[first.index()].is_held |= sizes_[second.index()].is_held;
  sizes_[second.index()].parent = first;
}

void SizeSystem::pin(SizeId size, Operator op, Tensor tensor, size_t axis) {
  pins_.push_back({.size = size, .op = op, .tensor = tensor, .axis = axis});
}

bool SizeSystem::has_fixed_paddings() {
  if (!has_fixed_paddings_) has_fixed_paddings_ = shaper::has_fixed_paddings(module_);
  return *has_fixed_paddings_;
}

bool SizeSystem::is_held(SizeId size, int depth) const {
  if (at(size).is_held) return true;
  return depth > 0 && std::ranges::any_of(at(size).relations, [&](uint32_t index) {
           const SizeId product = relations_[index]->product_of(size, *this);
           return product && !changes(product) && is_held(product, depth - 1);
         });
}

void SizeSystem::set(SizeId size, const Length* value, Operator op, SizeId cause) {
  Size& unknown = at(size);
  if (value->changes && decide(at_least(value->now, min(value->old, 1))) == Answer::no)
    refuse(op, "a size of {} would become {}", to_string(value->old), to_string(value->now));
  const Pin* const pin = cause ? at(cause).pin : nullptr;
  if (unknown.value == nullptr) {
    unknown.value = value;
    unknown.pin = pin;
    for (const uint32_t index : unknown.relations) {
      pending_.insert(index);
      if (!value->changes) continue;
      is_affected_[index] = true;
      undecided_.emplace(Assumption::forward, index);
    }
    return;
  }
  const Pin* const in_the_way = unknown.pin != nullptr ? unknown.pin : pin;
  if (in_the_way != nullptr && unknown.value->changes != value->changes)
    refuse_pinned(in_the_way->op, in_the_way->tensor, in_the_way->axis);
  if (decide(equal(unknown.value->now, value->now)) == Answer::no) {
    refuse(op, "a size of {} would become {} here, but it is tied to one that becomes {}",
           to_string(value->old), to_string(value->now), to_string(unknown.value->now));
  }
}

void SizeSystem::keep(SizeId size, Operator op, SizeId cause) {
  if (known(size) == nullptr || changes(size)) set(size, lengths_.unchanged(old(size)), op, cause);
}

void SizeSystem::reset() {
  lengths_ = {};
  pending_.clear();
  undecided_.clear();
  is_affected_.assign(relations_.size(), false);
  for (Size& size : sizes_)
    size = {.old = size.old, .parent = size.parent, .is_held = size.is_held};
  for (uint32_t index = 0; index < relations_.size(); ++index) {
    for (const SizeId size : relations_[index]->sizes) at(size).relations.push_back(index);
  }
}

void SizeSystem::give(const Given& given) {
  const Length* const other = known(given.size);
  if (other == nullptr) return set(given.size, lengths_.plain(old(given.size), given.value), {});
  if (decide(equal(other->now, given.value)) != Answer::no) return;
  fail_at<Refusal>(locus_of(module_, given.input.ref()),
                   "input {} would have a size of {}, which the model ties to one of {}",
                   describe_port(module_, given.input.ref()), to_string(given.value),
                   to_string(other->now));
}

void SizeSystem::apply(const Pin& pin) {
  if (changes(pin.size)) refuse_pinned(pin.op, pin.tensor, pin.axis);
  keep(pin.size, pin.op);
  if (at(pin.size).pin == nullptr) at(pin.size).pin = &pin;
}

void SizeSystem::propagate() {
  while (!pending_.empty())
    relations_[pending_.extract(pending_.begin()).value()]->propagate(*this);
}

bool SizeSystem::is_open(const Relation& relation) const {
  return std::ranges::any_of(relation.sizes, [&](SizeId size) { return known(size) == nullptr; });
}

void SizeSystem::solve(const std::vector<Given>& given) {
  reset();
  for (const Given& each : given) give(each);
  propagate();
  for (const Pin& pin : pins_) {
    apply(pin);
    propagate();
  }
  while (!undecided_.empty()) {
    const auto [assumption, index] = undecided_.extract(undecided_.begin()).value();
    Relation& relation = *relations_[index];
    if (!is_open(relation)) continue;
    relation.assume(*this, assumption);
    const bool has_news = !pending_.empty();
    if (!has_news && assumption == Assumption::rest_stays)
      fail<InternalError>("{} left its sizes open",
                          describe(relation.op.module(), relation.op.ref()));
    undecided_.emplace(has_news
                           ? Assumption::forward
                           : Assumption{static_cast<uint8_t>(static_cast<int>(assumption) + 1)},
                       index);
    propagate();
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
