#include "passes/metadata/kept_budget.h"

#include <sstream>

#include "passes/metadata/entries.h"

namespace shaper {
namespace {

constexpr std::string_view arena_budget_option = "--arena_budget";

std::optional<std::string_view> kept_budget_text(const Module& module) {
  const Metadata* entry = module.find_metadata(kept_budget_name);
  if (entry == nullptr) return std::nullopt;
  return as_text(module.data(entry->buffer));
}

}  // namespace

std::string to_string(const MemoryBudget& budget) {
  if (!budget.is_for_whole_arena) return fmt::format("--memory_budget {}", budget.bytes);
  if (!budget.build) return fmt::format("--arena_budget {}", budget.bytes);
  return fmt::format("--arena_budget {} --arena_for {}", budget.bytes, name_of(*budget.build));
}

std::optional<MemoryBudget> kept_budget(const Module& module) {
  const std::optional<std::string_view> text = kept_budget_text(module);
  if (!text) return std::nullopt;
  MemoryBudget budget;
  std::string option;
  std::string build;
  std::istringstream(std::string(*text)) >> option >> budget.bytes >> build >> build;
  budget.is_for_whole_arena = option == arena_budget_option;
  budget.build = micro_build_named(build);
  if (to_string(budget) != text) {
    fail("the metadata {} holds no budget that can be read\n  hint: drop it with --drop_budget",
         quote(kept_budget_name));
  }
  return budget;
}

bool keeps_arena_budget(const Module& module) {
  return kept_budget_text(module).value_or("").starts_with(arena_budget_option);
}

void keep_budget(Module& module, const MemoryBudget& budget) {
  set_metadata(module, kept_budget_name, module.storage.keep(bytes_of(to_string(budget))));
}

}  // namespace shaper
