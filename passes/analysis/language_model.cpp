#include "passes/analysis/language_model.h"

#include "ir/handles.h"

namespace shaper::lm {
namespace {

struct StatePrefix {
  std::string_view prefix;
  State::Type type;
};

constexpr auto state_prefixes = std::to_array<StatePrefix>({
    {"kv_cache_k_", State::Type::global_key},
    {"k_cache_", State::Type::global_key},
    {"kv_cache_v_", State::Type::global_value},
    {"v_cache_", State::Type::global_value},
    {"kv_cache_c_", State::Type::fixed},  // of a convolution
    {"kv_cache_r_", State::Type::fixed},  // of linear attention
});

Ports copy_ports(const Module& module, GraphId graph, const std::vector<Signature::Port>& ports) {
  Ports copies;
  for (const auto& [name, id] : ports) {
    const Value& value = module[graph][id];
    copies.emplace(name, Port{.name = std::string(name),
                              .value = {graph, id},
                              .type = known_type(value),
                              .sizes = numbers_or_dynamic(known_shape(value))});
  }
  return copies;
}

std::optional<size_t> only_axis(size_t rank, const std::function<bool(size_t)>& holds) {
  auto axes = std::views::iota(size_t{0}, rank) | std::views::filter(holds);
  return std::ranges::distance(axes) == 1 ? std::optional(axes.front()) : std::nullopt;
}

/// The axis along which a step writes a piece into a cache, itself or in a composite.
std::optional<size_t> written_axis(const Module& module, ValueRef cache, bool is_outermost = true) {
  const Graph& graph = module[cache.graph];
  const std::vector<int64_t> whole = numbers_or_dynamic(known_shape(graph[cache.value]));
  for (const auto& [id, slot] : graph[cache.value].uses) {
    const Node& node = graph[id];
    if (node.code == OpCode::DYNAMIC_UPDATE_SLICE && slot == 0 && node.operand(1)) {
      const std::vector<int64_t> piece = numbers_or_dynamic(known_shape(graph[node.operand(1)]));
      if (piece.size() != whole.size()) continue;
      return only_axis(whole.size(), [&](size_t axis) { return piece[axis] != whole[axis]; });
    }
    if (node.code != OpCode::STABLEHLO_COMPOSITE || !is_outermost) continue;
    for (const GraphId callee : node.callees()) {
      if (slot >= module[callee].inputs().size()) continue;
      const ValueRef inner{callee, module[callee].inputs()[slot]};
      if (const auto axis = written_axis(module, inner, false)) return axis;
    }
  }
  return std::nullopt;
}

std::optional<size_t> sequence_axis(const Module& module, const Step& decode, const Port& cache) {
  if (const auto axis = written_axis(module, cache.value)) return axis;
  return only_axis(cache.sizes.size(), [&](size_t axis) {
    return cache.sizes[axis] == decode.width(Feed::mask) ||
           cache.sizes[axis] == decode.width(Feed::local_mask);
  });
}

}  // namespace

std::optional<Feed> feed_named(std::string_view name) {
  const auto* found = std::ranges::find(feed_names, name, &FeedName::name);
  return found == feed_names.end() ? std::nullopt : std::optional(found->feed);
}

const Port* find_port(const Ports& ports, std::string_view name) {
  const auto found = ports.find(name);
  return found == ports.end() ? nullptr : &found->second;
}

const Port* Step::input(Feed feed) const {
  for (const FeedName& each : feed_names) {
    if (each.feed == feed && inputs.contains(each.name)) return find_port(inputs, each.name);
  }
  return nullptr;
}

int64_t Step::width(Feed feed) const {
  const Port* port = input(feed);
  return port == nullptr ? 0 : port->width();
}

std::vector<Step> steps_of(const Module& module) {
  std::vector<Step> steps;
  for (const Signature& signature : module.signatures) {
    steps.push_back({.key = std::string(signature.key),
                     .inputs = copy_ports(module, signature.graph, signature.inputs),
                     .outputs = copy_ports(module, signature.graph, signature.outputs)});
  }
  return steps;
}

std::optional<size_t> token_axis(const Port& port, Feed feed) {
  const auto if_present = [&](size_t axis) {
    return axis < port.sizes.size() ? std::optional(axis) : std::nullopt;
  };
  switch (feed) {
    case Feed::tokens:
    case Feed::positions: return if_present(port.sizes.size() - 1);
    case Feed::embeddings:
    case Feed::per_layer_embeddings: return if_present(1);
    case Feed::mask:
    case Feed::local_mask: return if_present(port.sizes.size() - 2);
    case Feed::parameters: break;
  }
  return std::nullopt;
}

LanguageModel::LanguageModel(const Module& module, const std::vector<State>& listed)
    : steps_(steps_of(module)) {
  const Step* step = decode();
  if (step == nullptr) return;
  for (const State& state : listed) states_.push_back({state});
  if (listed.empty()) find_states(module);
  for (SizedState& state : states_) {
    const Port* port = find_port(step->inputs, state.name);
    if (port != nullptr && state.axis) state.length = port->size(*state.axis);
    if (const Port* next = find_port(step->outputs, state.name))
      updates_caches_in_composites_ |=
          Tensor(module, next->value).made_by() == OpCode::STABLEHLO_COMPOSITE;
    if (state.is_global() && state.length != 0)
      cache_length_ = cache_length_ == 0 ? state.length : std::min(cache_length_, state.length);
  }
  const int64_t ring = step->width(Feed::local_mask);
  has_ring_mask_ = ring > 0 && std::ranges::any_of(prefills(), [&](const Step* prefill) {
                     return prefill->width(Feed::local_mask) == ring + prefill->length();
                   });
}

void LanguageModel::find_states(const Module& module) {
  const Step& step = *decode();
  int64_t longest = 0;
  for (const auto& [name, port] : step.inputs) {
    const auto* kind = std::ranges::find_if(
        state_prefixes, [&](const StatePrefix& each) { return name.starts_with(each.prefix); });
    if (kind == state_prefixes.end()) continue;
    SizedState& state = states_.emplace_back(State{.name = name, .type = kind->type});
    if (state.is_global()) state.axis = sequence_axis(module, step, port);
    if (state.axis) state.length = port.size(*state.axis);
    longest = std::max(longest, state.length);
  }
  const int64_t context = step.input(Feed::mask) != nullptr ? step.width(Feed::mask) : longest;
  for (SizedState& state : states_) {
    if (state.length <= 0 || state.length == context) continue;
    state.type =
        state.type == State::Type::global_key ? State::Type::local_key : State::Type::local_value;
  }
}

const Step* LanguageModel::decode() const {
  const auto found = std::ranges::find(steps_, "decode", &Step::key);
  return found == steps_.end() ? nullptr : &*found;
}

std::vector<const Step*> LanguageModel::prefills() const {
  std::vector<const Step*> found;
  for (const Step& step : steps_) {
    if (step.is_prefill()) found.push_back(&step);
  }
  std::ranges::stable_sort(found, {}, &Step::length);
  return found;
}

bool LanguageModel::is_ring(const SizedState& state) const {
  return state.is_local() && (has_ring_mask_ || state.length != cache_length_);
}

std::set<int64_t> LanguageModel::rings() const {
  std::set<int64_t> lengths;
  for (const SizedState& state : states_) {
    if (is_ring(state)) lengths.insert(state.length);
  }
  return lengths;
}

}  // namespace shaper::lm
