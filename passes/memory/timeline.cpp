#include "passes/memory/timeline.h"

#include <algorithm>
#include <numeric>

#include "passes/memory/micro_costs.h"

namespace shaper::memory {
namespace {

/// Far beyond any arena, and small enough that sums cannot overflow.
constexpr uint64_t most_arena_elements = uint64_t{1} << 36U;

class TimelineBuilder {
 public:
  explicit TimelineBuilder(const Module& module) : module_(module) {
    for (const Graph& graph : module.graphs) spans_.emplace_back(graph.values().size());
  }

  Timeline run() {
    walk(GraphId(0));
    for (const GraphId graph : module_.graph_ids()) {
      for (const ValueId value : module_[graph].value_ids()) {
        Occupant occupant = spans_[graph.index()][value.index()];
        occupant.bytes = arena_bytes({module_, {graph, value}});
        if (occupant.bytes == 0) continue;
        timeline_.occupants.push_back(occupant);
        timeline_.tensors.push_back({graph, value});
      }
    }
    timeline_.occupants.insert(timeline_.occupants.end(), scratch_.begin(), scratch_.end());
    return std::move(timeline_);
  }

 private:
  void touch(GraphId graph, std::span<const ValueId> values, bool writes) {
    for (const ValueId value : values) {
      if (!value) continue;
      Occupant& span = spans_[graph.index()][value.index()];
      if (writes && span.first == 0) span.first = now_;
      span.last = now_;
    }
  }

  void walk(GraphId id) {
    const Graph& graph = module_[id];
    ++now_;
    touch(id, graph.inputs(), true);
    for (const NodeId node : graph.schedule()) {
      const uint32_t start = ++now_;
      if (id.index() == 0) timeline_.starts.push_back(start);
      touch(id, graph[node].results, true);
      for (const GraphId callee : graph[node].callees()) walk(callee);
      touch(id, graph[node].operands, false);
      touch(id, graph[node].results, false);
      for (const uint64_t bytes : scratch_buffers({module_, {id, node}}))
        scratch_.push_back({round_up(bytes, arena_alignment), start, now_});
    }
    touch(id, graph.outputs(), true);
  }

  const Module& module_;
  Timeline timeline_;
  std::vector<std::vector<Occupant>> spans_;
  std::vector<Occupant> scratch_;
  uint32_t now_ = 0;
};

bool has_fixed_size(const Value& value) {
  const TensorType type = value.fact.type;
  return is_static(value.fact.shape) && type != TensorType::STRING && type != TensorType::VARIANT;
}

}  // namespace

uint32_t Timeline::position_at(uint32_t moment) const {
  const auto later =
      static_cast<uint32_t>(std::ranges::upper_bound(starts, moment) - starts.begin());
  return std::max(later, 1U) - 1;
}

std::optional<ValueRef> find_unsized_tensor(const Module& module) {
  std::vector<bool> runs(module.graphs.size());
  std::vector pending{GraphId(0)};
  while (!pending.empty()) {
    const GraphId id = pending.back();
    pending.pop_back();
    if (runs[id.index()]) continue;
    runs[id.index()] = true;
    for (const ValueId value : module[id].value_ids()) {
      const Value& tensor = module[id][value];
      if ((tensor.producer || tensor.is_input) && !has_fixed_size(tensor))
        return ValueRef{id, value};
    }
    for (const NodeId node : module[id].callers())
      std::ranges::copy(module[id][node].callees(), std::back_inserter(pending));
  }
  return std::nullopt;
}

uint64_t arena_bytes(Tensor tensor) {
  const Value& value = tensor.value();
  const bool is_stored = !value.producer && !value.is_input && !tensor.buffer().empty();
  if (!tensor || is_stored || value.is_variable()) return 0;
  const auto count = static_cast<uint64_t>(element_count(value.fact.shape).number().value_or(0));
  // Packed types get a byte for each element, and a handle is an integer.
  const uint64_t width = value.fact.type == TensorType::RESOURCE
                             ? sizeof(int32_t)
                             : std::max<uint64_t>(byte_width(value.fact.type), 1);
  return round_up(std::min(count, most_arena_elements) * width, arena_alignment);
}

Timeline timeline_of(const Module& module) { return TimelineBuilder(module).run(); }

std::vector<uint64_t> usage_of(const std::vector<Occupant>& occupants) {
  std::vector<uint64_t> changes(1);
  for (const Occupant& each : occupants) {
    changes.resize(std::max<size_t>(changes.size(), each.last + 2));
    changes[each.first] += each.bytes;
    changes[each.last + 1] -= each.bytes;
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

}  // namespace shaper::memory
