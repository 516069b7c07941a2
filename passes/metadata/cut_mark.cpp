#include "passes/metadata/cut_mark.h"

#include <ranges>

#include "passes/metadata/entries.h"

namespace shaper {

void mark_as_part(Module& module, GraphId graph) {
  std::string text;
  for (const ValueId output : module[graph].outputs()) (text += module[graph][output].name) += '\0';
  set_metadata(module, cut_mark_name, module.storage.keep(bytes_of(text)));
}

std::vector<std::string_view> outputs_of_whole(const Module& module) {
  std::vector<std::string_view> names;
  const Metadata* entry = module.find_metadata(cut_mark_name);
  if (entry == nullptr) return names;
  for (const auto name : std::views::split(as_text(module.data(entry->buffer)), '\0')) {
    if (!name.empty()) names.emplace_back(name.begin(), name.end());
  }
  return names;
}

}  // namespace shaper
