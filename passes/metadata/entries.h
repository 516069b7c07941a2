#pragma once

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

inline constexpr std::string_view micro_plan_name = "OfflineMemoryAllocation";
inline constexpr std::string_view one_plan_name = "ONE_execution_plan_table";

constexpr std::string_view plan_name_for(Format format) {
  return format == Format::tflite ? micro_plan_name : one_plan_name;
}

/// For an edit that the memory plans do not fit; the model is planned again before it is written.
/// Refuses where an accelerator's commands hold the plan's addresses.
void drop_memory_plans(Module& module);

/// Drops each entry of this name, and its data unless something else uses that. False if there is
/// none.
bool drop_metadata(Module& module, std::string_view name);

/// Adds an entry, or gives it new data.
void set_metadata(Module& module, std::string_view name, Bytes data);

/// The extras of an operator or a subgraph, without their index into `debug_metadata`.
Record without_debug_index(Storage& storage, Record extras);

}  // namespace shaper
