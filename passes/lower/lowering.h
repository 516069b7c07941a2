#pragma once

#include <span>
#include <vector>

#include "passes/edit/editor.h"

namespace shaper {

// Each lowering looks at one operator that the editor's target refuses. It returns false, with
// nothing changed, unless it can put operators in its place that the target takes or that can be
// lowered in turn. They are defined in lowerings/.
#define LOWERING(name, ...) \
  bool lower_##name(Editor& editor, Operator op, const Obstacle& obstacle);
#include "passes/lower/lowerings.def"
#undef LOWERING

/// A row of lowerings.def.
struct Lowering {
  enum class Kind : uint8_t { exact, early, approximate };

  std::string_view name;
  Kind kind;
  std::string_view summary;
  std::vector<OpCode> roots;  ///< Empty for any operator.
  bool (*apply)(Editor&, Operator, const Obstacle&);
};

std::span<const Lowering> all_lowerings();

/// Whether some lowering, or with `only_early` an early one, may apply to the module.
bool needs_lowering(const Module& module, const Target& target, bool only_early);

/// Lowers all that it can, and finishes the editor. Returns how often each row applied.
std::vector<size_t> lower(Editor& editor, bool only_early, const Listener& listener);

}  // namespace shaper
