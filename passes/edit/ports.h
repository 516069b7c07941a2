#pragma once

// Edits of the inputs and outputs of a graph that nothing calls. They keep signatures and metadata
// true, and need no facts: they are how a user gets past an operator that inference refuses.

#include <vector>

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// Drops, with a warning, the metadata that describes a graph's inputs and outputs as they were.
void drop_port_metadata(Module& module, GraphId graph, const Listener& listener);

/// Turns an input into a constant. `data` must lie in the module's storage.
void freeze_port(Module& module, ValueRef input, const Dims& dims, Bytes data,
                 const Listener& listener);

/// Gives a graph as many other outputs, drops what they do not need, and compacts the module. A
/// tensor that stays an output keeps its name in each signature; a new one takes a name left over.
void replace_outputs(Module& module, GraphId graph, std::vector<ValueId> outputs,
                     const Listener& listener);

}  // namespace shaper
