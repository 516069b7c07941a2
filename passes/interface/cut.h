#pragma once

// Cutting a part out of a graph. Each function throws BadRequest before it changes anything.

#include <string>
#include <vector>

#include "ir/module.h"
#include "ir/support/diagnostics.h"
#include "passes/infer/symbols.h"

namespace shaper {

struct Cut {
  GraphId graph;
  std::vector<ValueId> inputs;  ///< Without any, all old ones stay.
  std::vector<ValueId> outputs;
  /// For each node, whether it is wanted. Without these, the outputs decide.
  std::vector<bool> selected{};
};

/// Either list may be empty. Old outputs stay only if there are no new ones.
Cut cut_at_tensors(const Module& module, GraphId graph, const std::vector<std::string>& inputs,
                   const std::vector<std::string>& outputs);
/// `operators` is a list of indices, ranges such as `3-17`, and names or globs of their results.
Cut cut_at_operators(const Module& module, GraphId graph, const std::string& operators);

/// The first half of a cut, which needs no facts: it sets the outputs, and erases what neither they
/// nor the new inputs come from. It renumbers nothing. Only with facts can labels go to a new
/// output.
void cut_outputs(Module& module, const Cut& cut, bool has_facts, const Listener& listener);
/// The second half, once facts are the stored shapes: it sets the inputs, and erases what comes
/// before them. Returns a line for each input, with its shape.
std::vector<std::string> cut_inputs(Module& module, const Cut& cut, const Symbols& symbols,
                                    const Listener& listener);

}  // namespace shaper
