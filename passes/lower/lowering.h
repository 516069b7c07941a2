#pragma once

#include <span>
#include <vector>

#include "passes/edit/driver.h"
#include "passes/lower/ledger.h"
#include "passes/target/fit.h"

namespace shaper::lower {

// A lowering builds what replaces an operator that the target objects to, and need not know what
// the target has. What it makes is judged, and lowered in turn. Where that leads nowhere all is
// dropped, and the next one is tried, so lowerings may undo each other without going round in
// circles.
#define LOWERING(name, ...) void name(Patch& patch, Operator op);
#include "passes/lower/lowerings.def"
#undef LOWERING

/// A row of lowerings.def.
struct Lowering : PatchRow {
  enum class Kind : uint8_t { exact, shaped, early, approximate, ported, first, last };

  Kind kind = Kind::exact;
};

std::span<const Lowering> all_lowerings();

/// Whether it is a pure builtin operator whose tensors are ranked and not empty. Runtimes disagree
/// on tensors without elements, so those are left as they are.
bool has_usable_shapes(const Editor& editor, Operator op);
/// Whether this holds for the operator, or for any in the subgraphs that it calls.
bool any_within(Operator op, absl::FunctionRef<bool(Operator)> holds);
/// Keeps the reason, unless that is empty, for the refusal of an operator of the input.
void note_reason(Operator op, std::string reason, Ledger& ledger);

/// Whether some lowering, or with `only_early` an early one, may apply to the module.
bool needs_lowering(const Module& module, const Target& target, bool only_early);

/// For the objections to a patch that is being applied. False unless it removes them all.
bool lower_within_patch(Editor& editor, const Objections& objections);
/// Likewise, but milder obstacles may take their place.
bool ease_within_patch(Editor& editor, const Objections& objections);

// These return how often each row applied.

/// Lowers all that it can.
std::vector<size_t> lower_all(Editor& editor, bool only_early, Ledger& ledger,
                              const Listener& listener);
/// Removes those of these obstacles that it can. They are sorted by node.
std::vector<size_t> lower_these(Editor& editor, std::span<const Problem> problems,
                                const Listener& listener);

}  // namespace shaper::lower
