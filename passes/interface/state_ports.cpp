#include "passes/interface/state_ports.h"
#include "passes/edit/ports.h"

namespace shaper {
namespace {

constexpr std::string_view state_prefix = "state_";

std::string state_port_name(Side side, size_t state) {
  return fmt::format("{}{}_{}", state_prefix, side == Side::inputs ? "in" : "out", state);
}

}  // namespace

bool is_state_input(const Value& input) { return input.name.starts_with("state_in_"); }

StatePorts::StatePorts(Module& module) : module_(module) {
  const auto take = [&](std::string_view name) {
    if (name.starts_with(state_prefix)) taken_names_.insert(name);
  };
  for (const Graph& graph : module.graphs) {
    for (const Value& value : graph.values()) take(value.name);
  }
  for (const Signature& signature : module.signatures) {
    for (const Signature::Port& port : signature.inputs) take(port.name);
    for (const Signature::Port& port : signature.outputs) take(port.name);
  }
}

size_t StatePorts::add_state(const Fact& fact, std::string_view origin, std::string_view first) {
  const auto name = [&](Side side) { return state_port_name(side, next_state_); };
  while (taken_names_.contains(name(Side::inputs)) || taken_names_.contains(name(Side::outputs)))
    ++next_state_;
  const auto text = [](Dim size) { return size.is_number() ? to_string(size) : "?"; };
  lines_.push_back(fmt::format("{} takes {} at first, then the last {}: {}[{}], {}",
                               name(Side::inputs), first, name(Side::outputs),
                               short_name_of(fact.type),
                               fmt::join(*fact.shape | std::views::transform(text), ","), origin));
  return next_state_++;
}

Tensor StatePorts::add_input(Patch& patch, size_t state, const Fact& fact, Record extras,
                             const StoredShape& placeholders) {
  const Tensor input =
      patch.add(Value{.stored = module_.store(fact.shape, placeholders),
                      .extras = extras,
                      .stored_type = fact.type,
                      .fact = {.shape = fact.shape, .type = fact.type, .visited = true}});
  ports_[{patch.graph_id(), Side::inputs}][state] = input.id();
  module_[input.ref()].is_input = true;
  return input;
}

void StatePorts::add_output(size_t state, Tensor value) {
  ports_[{value.ref().graph, Side::outputs}][state] = value.id();
}

std::vector<std::string> StatePorts::finish(const Listener& listener) {
  for (const auto& [place, added] : ports_) {
    const auto [graph, side] = place;
    std::vector<ValueId> all = ports_of(module_[graph], side);
    for (const auto& [state, value] : added) {
      const std::string name = state_port_name(side, state);
      module_[graph][value].name = module_.storage.keep(std::string_view(name));
      all.push_back(value);
    }
    set_ports(module_, graph, side, all, listener);
  }
  return std::move(lines_);
}

}  // namespace shaper
