#include "passes/infer/variables.h"

namespace shaper {
namespace {

/// A chain of variables could otherwise ask for a run per link.
constexpr int most_reruns = 8;

}  // namespace

int64_t Variables::identify(std::string_view container, std::string_view name) {
  const auto [entry, is_new] =
      numbers_.try_emplace({std::string(container), std::string(name)}, std::ssize(variables_));
  if (is_new) variables_.emplace_back();
  return entry->second;
}

void Variables::widen(Variable& variable, const Fact& value) {
  const Fact joined = join(variable.fact.value_or(value), value);
  if (variable.fact && variable.fact->identical(joined)) return;
  variable.fact = joined;
  stale_ |= variable.was_read;
}

void Variables::assign(Dim handle, const Fact& value) {
  // A variable outlives the run, and with it the meaning of the run's symbols.
  Fact lasting{.shape = value.shape, .type = value.type, .visited = true};
  lasting.transform([](Dim dim) { return dim.is_number() ? dim : Dim::unknown(); });
  const bool known =
      handle.is_number() && handle.offset() >= 0 && handle.offset() < std::ssize(variables_);
  widen(known ? variables_[static_cast<size_t>(handle.offset())] : any_, lasting);
}

std::optional<Fact> Variables::read(Dim handle) {
  const bool known =
      handle.is_number() && handle.offset() >= 0 && handle.offset() < std::ssize(variables_);
  if (reruns_ >= most_reruns) return Fact{};
  if (!known) return std::nullopt;
  Variable& variable = variables_[static_cast<size_t>(handle.offset())];
  variable.was_read = any_.was_read = true;
  if (!variable.fact || !any_.fact) return variable.fact ? variable.fact : any_.fact;
  return join(*variable.fact, *any_.fact);
}

bool Variables::take_stale() {
  if (!std::exchange(stale_, false)) return false;
  ++reruns_;
  for (Variable& variable : variables_) variable.was_read = false;
  any_.was_read = false;
  return true;
}

}  // namespace shaper
