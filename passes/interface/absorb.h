#pragma once

#include <memory>

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// Adds the subgraphs of another model, whose facts are up to date, behind those of `module`, and
/// returns what has become of its first. Its weights stay where they are, and its state stays apart
/// from the module's. Its signatures and metadata are left behind.
GraphId absorb(Module& module, const std::shared_ptr<const Module>& other,
               const Listener& listener);

/// Makes the absorbed graph of `part` a signature. A module without any gets one for its own.
void add_signature(Module& module, std::string_view key, const Module& part, GraphId absorbed);

// In equal_weights.cpp.

/// Lets the constants from subgraph `first` on share the buffers of equal earlier ones. Compacting
/// then drops their own.
void share_equal_weights(Module& module, GraphId first);

}  // namespace shaper
