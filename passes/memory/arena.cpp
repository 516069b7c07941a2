#include "passes/memory/arena.h"

#include "passes/memory/micro_costs.h"
#include "passes/memory/planner.h"
#include "passes/memory/timeline.h"

namespace shaper::memory {

ArenaSizes arena_sizes(const Module& module) {
  if (find_unsized_tensor(module)) return {.why_unknown = "a tensor has no fixed size"};
  const uint64_t bytes = plan_with(module, read_micro_plan(module).value_or(Offsets{})).bytes +
                         persistent_bytes(module);
  return {.bytes = ArenaBytes{bytes, bytes, bytes, bytes}};
}

}  // namespace shaper::memory
