#pragma once

#include "ir/module.h"

namespace shaper {

/// Refuses a module whose structure is broken, and sorts its graphs. Passes and exporters rely on
/// all that this checks. Shapes are inference's concern.
void validate(Module& module);

/// The part of that which concerns one node: its operand and result counts and its options.
void validate(const Module& module, NodeRef node);

/// For a graph that is being edited, which must not be sorted: also checks that each operand is
/// made or given, and in time.
void validate_edited(const Module& module, GraphId graph);

}  // namespace shaper
