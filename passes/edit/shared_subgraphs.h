#pragma once

// A pass that may change a subgraph differently for each call gives each its own copy first, and
// merges afterwards those that stayed alike.

#include "ir/module.h"
#include "ir/support/diagnostics.h"

namespace shaper {

/// A node's options, naming these subgraphs in place of `Node::callees`.
Record with_callees(Storage& storage, const Node& node, const std::vector<GraphId>& callees);

/// Whose subgraphs count.
enum class Callers : uint8_t { all, branches_and_loops };

/// A subgraph that holds state stays shared, and does not count.
[[nodiscard]] bool has_shared_subgraphs(const Module& module, Callers callers = Callers::all);
/// Appends the copies, and returns their number. Refuses to make a model many times as large.
size_t copy_shared_subgraphs(Module& module, Callers callers = Callers::all);

/// Of the last `count` subgraphs, removes those that equal an earlier one, and names the others.
void merge_subgraph_copies(Module& module, size_t count, const Listener& listener);

}  // namespace shaper
