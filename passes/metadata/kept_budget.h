#pragma once

// The memory budget that a model keeps, so that later edits meet it too.

#include <optional>
#include <string>

#include "ir/findings/memory_plan.h"
#include "ir/module.h"

namespace shaper {

inline constexpr std::string_view kept_budget_name = "circle_shaper_budget";
/// Marks a model whose layers were cut into strips. It outlasts the budget, as they do.
inline constexpr std::string_view strips_mark_name = "circle_shaper_strips";

/// As the command takes it: `--arena_budget 60000 --arena_for arm32`. The model holds this text.
std::string to_string(const MemoryBudget& budget);

/// Throws Fault for an entry that cannot be read.
std::optional<MemoryBudget> kept_budget(const Module& module);
/// Whether it keeps one for the whole arena. This does not throw.
bool keeps_arena_budget(const Module& module);
void keep_budget(Module& module, const MemoryBudget& budget);

}  // namespace shaper
