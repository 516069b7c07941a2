#pragma once

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// Drops, with a warning, the memory plans that were made for other sizes or other operators.
/// Refuses where an accelerator's commands hold the plan's addresses.
void drop_memory_plans(Module& module, const Listener& listener);

/// Drops each entry of this name, and its data unless something else uses that. False if there is
/// none.
bool drop_metadata(Module& module, std::string_view name);

/// Adds an entry, or gives it new data.
void set_metadata(Module& module, std::string_view name, Bytes data);

}  // namespace shaper
