#pragma once

// What a user's list of shapes asks of a resize.

#include "passes/resize/resize.h"

namespace shaper::resize {

/// Either there is one shape for each input of the first of `graphs`, in order, or all have names.
/// A name may be a glob, and applies in each of the graphs that has it. Throws BadRequest.
NewShapes match_inputs(const Module& module, const std::vector<GraphId>& graphs,
                       const std::vector<InputShape>& shapes);

/// Whether a name or a glob matches some input of the graphs.
bool has_inputs_named(const Module& module, const std::vector<GraphId>& graphs,
                      const std::string& pattern);

/// A batch of 1 leaves no trace in the sizes, so it is followed on its own.
struct NewBatch {
  GraphId graph;
  std::vector<size_t> inputs;  ///< By their places among the graph's inputs.
  GivenSize size;
};

/// Takes such batches out of `shapes`, which then keep their first size.
std::vector<NewBatch> take_unit_batches(const Module& module, NewShapes& shapes);

/// The names of the inputs that have one stored shape in all signatures that have them.
std::set<std::string_view> names_in_step(const Module& module);

}  // namespace shaper::resize
