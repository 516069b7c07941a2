#include "passes/memory/planner.h"

#include <algorithm>

#include "passes/memory/placement.h"
#include "passes/memory/plan_check.h"
#include "passes/metadata/entries.h"

namespace shaper::memory {

MemoryPlan plan_with(const Module& module, const Offsets& given) {
  const Timeline timeline = timeline_of(module);
  const Placement placement = place_as_runtime(timeline.occupants, offsets_along(timeline, given));
  MemoryPlan plan{.bytes = placement.bytes,
                  .lower_bound = std::ranges::max(usage_of(share_bytes(module, timeline).merged))};
  plan.blocks.reserve(timeline.tensors.size());
  for (size_t i = 0; i < timeline.tensors.size(); ++i) {
    const Occupant& occupant = timeline.occupants[i];
    if (occupant.last == 0) continue;
    plan.blocks.push_back({.value = timeline.tensors[i],
                           .first = timeline.position_at(occupant.first),
                           .last = timeline.position_at(occupant.last),
                           .offset = placement.offsets[i],
                           .bytes = occupant.bytes});
  }
  return plan;
}

uint64_t head_bytes(const Module& module, const Offsets& given) {
  const Timeline timeline = timeline_of(module);
  return place_as_runtime(timeline.occupants, offsets_along(timeline, given)).bytes;
}

Offsets place_tensors(const Module& module, Flavor flavor) {
  const Timeline timeline = timeline_of(module, flavor);
  const std::vector<uint64_t> found = search_offsets(timeline, share_bytes(module, timeline));
  Offsets offsets;
  for (size_t i = 0; i < found.size(); ++i) offsets.set(timeline.tensors[i], found[i]);
  return offsets;
}

void remove_dead_operators(Editor& editor) {
  Graph& graph = editor.module()[GraphId(0)];
  for (const NodeId node : graph.schedule() | std::views::reverse) editor.sweep({GraphId(0), node});
  graph.sort();
}

void store_plan(Module& module, const Offsets& offsets, const MemoryPlan& plan, Format format) {
  if (plan.bytes > INT32_MAX) fail("a memory plan cannot hold more than 2 GiB");
  Offsets all;
  for (const MemoryBlock& block : plan.blocks) {
    if (module[block.value].producer || module[block.value].is_input)
      all.set(block.value, block.offset);
  }
  check_plan(module, all);
  const std::vector<uint32_t> table = format == Format::tflite
                                          ? micro_plan_table(module, offsets)
                                          : one_plan_table(module, all, plan.bytes);
  set_metadata(module, plan_name_for(format), module.storage.keep(bytes_of(table)));
}

}  // namespace shaper::memory
