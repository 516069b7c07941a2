#include "passes/memory/timeline.h"

#include <algorithm>
#include <map>
#include <numeric>
#include "ir/call_graph.h"

namespace shaper::memory {
namespace {

class TimelineBuilder {
 public:
  TimelineBuilder(const Module& module, Flavor flavor) : module_(module), flavor_(flavor) {
    for (const Graph& graph : module.graphs) spans_.emplace_back(graph.values().size());
  }

  Timeline run() {
    timeline_.starts.reserve(module_[GraphId(0)].schedule().size());
    walk(GraphId(0));
    timeline_.occupants.reserve(spans_[0].size());
    timeline_.tensors.reserve(spans_[0].size());
    for (const GraphId graph : module_.graph_ids()) {
      for (const ValueId value : module_[graph].value_ids()) {
        Occupant occupant = spans_[graph.index()][value.index()];
        occupant.bytes = arena_bytes({module_, {graph, value}});
        if (occupant.bytes == 0) continue;
        timeline_.occupants.push_back(occupant);
        timeline_.tensors.push_back({graph, value});
      }
    }
    for (const std::vector<Occupant>& buffers : scratch_ | std::views::values)
      std::ranges::copy(buffers, std::back_inserter(timeline_.occupants));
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

  /// In a subgraph that is called twice, the buffers last from the first call to the second.
  void touch_scratch(Operator op, uint32_t start) {
    const std::vector<uint64_t> sizes = scratch_needs(op, flavor_);
    if (sizes.empty()) return;
    std::vector<Occupant>& buffers = scratch_[{op.ref().graph, op.node().position}];
    for (const uint64_t bytes : sizes | std::views::drop(buffers.size()))
      buffers.push_back({round_up(bytes, arena_alignment), start, now_});
    for (Occupant& buffer : buffers) buffer.last = now_;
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
      touch_scratch({module_, {id, node}}, start);
    }
    touch(id, graph.outputs(), true);
  }

  const Module& module_;
  Flavor flavor_;
  Timeline timeline_;
  std::vector<std::vector<Occupant>> spans_;
  /// By subgraph and position, which is the order in which the runtime gets the requests.
  std::map<std::pair<GraphId, uint32_t>, std::vector<Occupant>> scratch_;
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
  for (const GraphId id : graphs_run_by(module, GraphId(0))) {
    for (const ValueId value : module[id].value_ids()) {
      const Value& tensor = module[id][value];
      if (tensor.is_computed() && !has_fixed_size(tensor)) return ValueRef{id, value};
    }
  }
  return std::nullopt;
}

uint64_t arena_bytes(Tensor tensor) {
  const Value& value = tensor.value();
  const bool is_stored = !value.is_computed() && !tensor.buffer().empty();
  if (!tensor || is_stored || value.is_variable()) return 0;
  return round_up(runtime_bytes(tensor), arena_alignment);
}

Timeline timeline_of(const Module& module, Flavor flavor) {
  return TimelineBuilder(module, flavor).run();
}

std::vector<uint64_t> usage_of(const std::vector<Occupant>& occupants) {
  size_t moments = 1;
  for (const Occupant& each : occupants) moments = std::max<size_t>(moments, each.last + 2);
  std::vector<uint64_t> changes(moments);
  for (const Occupant& each : occupants) {
    changes[each.first] += each.bytes;
    changes[each.last + 1] -= each.bytes;
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

}  // namespace shaper::memory
