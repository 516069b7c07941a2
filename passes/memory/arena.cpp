// Follows `AllocateTensors`. The tail grows down from the arena's end, and is never freed. The head
// is used three times over, and the arena must hold the worst of these moments:
//
//   preparing   the tail so far, the requests for scratch buffers, and one kernel's temporaries
//   planning    the tail, those requests, and the planner's record of each tensor and buffer
//   running     the whole tail, and the tensors and scratch buffers where the planner put them

#include "passes/memory/arena.h"

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <map>

#include "ir/tensor/compression.h"
#include "passes/lower/variables.h"
#include "passes/memory/placement.h"
#include "passes/memory/plan_tables.h"
#include "passes/memory/timeline.h"

namespace shaper::memory {
namespace {

/// The allocators and the planner themselves.
constexpr StructSize allocators_size{232, 124};
/// For the allocator that records, which the runtime's Python package uses, and for an arena that
/// does not start at a multiple of 16.
constexpr StructSize allowance_size{320, 160};
constexpr StructSize subgraph_size{24, 8};
constexpr StructSize variable_table_size{16, 12};
constexpr StructSize resource_variable_size{40, 20};
constexpr StructSize scratch_request_size{16, 12};
/// The runtime always has room for so many more requests.
constexpr uint64_t spare_scratch_requests = 12;
/// For each tensor and scratch buffer, and beside that for each that lies in the head.
constexpr StructSize lifetime_record_size{32, 24};
constexpr uint64_t placement_record_bytes = 40;

std::vector<Operator> all_operators(const Module& module) {
  std::vector<Operator> operators;
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule())
      operators.emplace_back(module, NodeRef{graph, node});
  }
  return operators;
}

/// What planning comes to.
struct Head {
  uint64_t bytes = 0;
  uint64_t placed = 0;  ///< The number of tensors and scratch buffers in it.
};

/// A variable lies in the tail, unless the plan gives it a place in the head.
void for_each_variable(const Module& module, absl::FunctionRef<void(Tensor)> visit) {
  for (const GraphId graph : module.graph_ids()) {
    for (const ValueId value : module[graph].value_ids()) {
      if (module[graph][value].is_variable()) visit({module, {graph, value}});
    }
  }
}

Head plan_head(const Module& module, const Offsets& given, Flavor flavor) {
  module.source->unload();
  Timeline timeline = timeline_of(module, flavor);
  std::vector<uint64_t> offsets = offsets_along(timeline, given);
  offsets.resize(timeline.occupants.size(), unplaced);
  uint32_t end = 1;
  for (const Occupant& occupant : timeline.occupants) end = std::max(end, occupant.last);
  for_each_variable(module, [&](Tensor variable) {
    if (given[variable.ref()] == unplaced) return;
    timeline.occupants.push_back({round_up(runtime_bytes(variable), arena_alignment), 1, end});
    offsets.push_back(given[variable.ref()]);
  });
  uint64_t placed = timeline.occupants.size();
  // A handle lies in the data of the kernel that makes it.
  for (size_t i = 0; i < timeline.tensors.size(); ++i) {
    if (Tensor(module, timeline.tensors[i]).made_by() != OpCode::VAR_HANDLE) continue;
    timeline.occupants[i].bytes = 0;
    offsets[i] = unplaced;
    --placed;
  }
  return {.bytes = place_as_runtime(timeline.occupants, std::move(offsets)).bytes,
          .placed = placed};
}

/// Flavors whose kernels ask for the same scratch buffers have the same head. For each
/// operator with any, the key has its place, their number and their sizes.
using Heads = std::map<std::vector<uint64_t>, Head>;

class Allocation {
 public:
  Allocation(const Module& module, const Offsets& given, Flavor flavor, Heads& heads)
      : module_(module),
        given_(given),
        flavor_(flavor),
        heads_(heads),
        operators_(all_operators(module)) {
    for (const Graph& graph : module.graphs) tensors_ += graph.values().size();
  }

  uint64_t peak() {
    start();
    prepare_kernels();
    const uint64_t head = plan();
    describe_ports(module_[GraphId(0)].inputs());
    describe_ports(module_[GraphId(0)].outputs());
    use_head(head);
    return peak_ + allowance_size.in(flavor_);
  }

 private:
  void keep(uint64_t bytes, uint64_t alignment = arena_alignment) {
    tail_ = round_up(tail_ + bytes, alignment);
  }
  void keep_array(StructSize element, uint64_t count) {
    keep(element.in(flavor_)*count, pointer_size.in(flavor_));
  }
  void use_head(uint64_t bytes) {
    peak_ = std::max(peak_, round_up(bytes + tail_, arena_alignment));
  }
  [[nodiscard]] uint64_t request_bytes() const {
    return scratch_request_size.in(flavor_) * (scratch_buffers_ + spare_scratch_requests);
  }

  void start() {
    keep_array(allocators_size, 1);
    for (const Operator op : operators_) {
      if (op.is(OpCode::VAR_HANDLE)) resource_bytes_[lower::variable_of(module_, op.result())] = 0;
    }
    if (!resource_bytes_.empty()) {
      keep(variable_table_size.in(flavor_));
      keep(resource_variable_size.in(flavor_)*resource_bytes_.size());
    }
    keep_array(subgraph_size, module_.graphs.size());
    keep_array(eval_tensor_size, tensors_);
    keep_array(node_size, operators_.size());
  }

  void prepare_kernels() {
    struct Kernel {
      uint64_t initialized;
      uint64_t prepared;
      size_t scratch_buffers;
    };
    std::vector<Kernel> kernels;
    kernels.reserve(operators_.size());
    for (const Operator op : operators_) {
      const KernelNeeds needs = kernel_needs(op, flavor_);
      keep(needs.options, needs.options_alignment);
      kernels.push_back({needs.initialized, needs.prepared, needs.scratch.size()});
      if (needs.scratch.empty()) continue;
      requests_.insert(requests_.end(), {kernels.size(), needs.scratch.size()});
      requests_.insert(requests_.end(), needs.scratch.begin(), needs.scratch.end());
    }
    for (const Kernel& kernel : kernels) keep(kernel.initialized);
    for (size_t i = 0; i < kernels.size(); ++i) {
      keep(kernels[i].prepared);
      if (operators_[i].is(OpCode::ASSIGN_VARIABLE)) keep_resource(operators_[i]);
      use_head(request_bytes() + temporary_bytes(operators_[i], flavor_));
      scratch_buffers_ += kernels[i].scratch_buffers;
    }
  }

  /// The first assignment allocates a resource variable.
  void keep_resource(Operator assignment) {
    const Tensor resource = assignment.operand(0);
    if (resource.made_by() != OpCode::VAR_HANDLE) return;
    uint64_t& bytes = resource_bytes_[lower::variable_of(module_, resource)];
    if (bytes > 0) return;
    bytes = runtime_bytes(assignment.operand(1));
    keep(bytes);
  }

  /// Returns the size of the head.
  uint64_t plan() {
    keep_array(pointer_size, scratch_buffers_);
    for_each_variable(module_, [&](Tensor variable) {
      if (given_[variable.ref()] == unplaced) keep(runtime_bytes(variable));
    });
    const auto [entry, is_new] = heads_.try_emplace(std::move(requests_));
    if (is_new) entry->second = plan_head(module_, given_, flavor_);
    const Head& head = entry->second;
    const uint64_t lifetimes = request_bytes() + pointer_size.in(flavor_)*module_.graphs.size() +
                               lifetime_record_size.in(flavor_) * (tensors_ + scratch_buffers_);
    use_head(round_up(lifetimes, arena_alignment) +
             round_up(placement_record_bytes * head.placed, arena_alignment));
    return head.bytes;
  }

  void describe_ports(std::span<const ValueId> ports) {
    keep(pointer_size.in(flavor_)*ports.size());
    for (const ValueId port : ports)
      tail_ += description_bytes({module_, {GraphId(0), port}}, flavor_);
  }

  const Module& module_;
  const Offsets& given_;
  Flavor flavor_;
  Heads& heads_;
  std::vector<Operator> operators_;
  Heads::key_type requests_;
  std::map<lower::VariableName, uint64_t> resource_bytes_;
  uint64_t tensors_ = 0;
  uint64_t scratch_buffers_ = 0;
  uint64_t tail_ = 0;
  uint64_t peak_ = 0;
};

/// The first is the typical one. A smaller scratch buffer can make the runtime's placement worse,
/// so no flavor bounds another.
std::vector<Flavor> flavors_of(MicroBuild build) {
  using enum Flavor;
  switch (build) {
    case MicroBuild::host64: return {host64};
    case MicroBuild::arm32: return {arm32};
    case MicroBuild::cmsis_nn: return {cmsis_dsp, cmsis_plain};
    case MicroBuild::cmsis_nn_any: break;
  }
  return {cmsis_helium, cmsis_dsp_by_arm_compiler, cmsis_dsp, cmsis_plain};
}

/// The arena of each build. Those that share a flavor share its allocation.
class Peaks {
 public:
  Peaks(const Module& module, const Offsets& given) : module_(module), given_(given) {}

  uint64_t of(MicroBuild build) {
    uint64_t bytes = 0;
    for (const Flavor flavor : flavors_of(build)) {
      if (!known_.contains(flavor))
        known_[flavor] = Allocation(module_, given_, flavor, heads_).peak();
      bytes = std::max(bytes, known_[flavor]);
    }
    return bytes;
  }

 private:
  const Module& module_;
  const Offsets& given_;
  std::map<Flavor, uint64_t> known_;
  Heads heads_;
};

}  // namespace

Flavor typical_flavor(MicroBuild build) { return flavors_of(build)[0]; }

std::optional<std::string> why_arena_is_unknown(const Module& module) {
  if (const auto tensor = find_unsized_tensor(module))
    return fmt::format("{} has no fixed size", describe(module, *tensor));
  if (module.find_metadata(compression_metadata) != nullptr)
    return "what its compressed tensors need is unknown";
  for (const Operator op : all_operators(module)) {
    if (kernel_needs(op, Flavor::host64).is_known) continue;
    if (!op.is(OpCode::CUSTOM))
      return fmt::format("TFLite Micro has no kernel for {}", info(op.code()).name);
    return fmt::format("what the custom operator {} needs is unknown",
                       quote(op.node().custom_name));
  }
  return std::nullopt;
}

uint64_t whole_arena(const Module& module, const Offsets& given, MicroBuild build) {
  return Peaks(module, given).of(build);
}

ArenaSizes arena_sizes(const Module& module) {
  if (auto reason = why_arena_is_unknown(module)) return {.why_unknown = std::move(*reason)};
  const Offsets given = read_micro_plan(module).value_or(Offsets{});
  Peaks peaks(module, given);
  const auto of = [&](MicroBuild build) { return peaks.of(build); };
  return {.bytes = ArenaBytes{.host64 = of(MicroBuild::host64),
                              .arm32 = of(MicroBuild::arm32),
                              .cmsis_nn = of(MicroBuild::cmsis_nn),
                              .cmsis_nn_any = of(MicroBuild::cmsis_nn_any)}};
}

}  // namespace shaper::memory
