#pragma once

// Other sizes for a model that has its own baked into constants.
//
// Each function needs the facts to be up to date and stored, and finishes the editor. It throws a
// Fault that names the operator in the way, possibly after its first edit.

#include <map>
#include <vector>

#include "ir/findings/findings.h"
#include "ir/tensor/input_shape.h"
#include "passes/edit/editor.h"

namespace shaper::resize {

/// New shapes for inputs of entry graphs.
using NewShapes = std::map<ValueRef, std::vector<GivenSize>>;

/// Gives inputs other sizes where theirs are numbers. Inputs that are not named follow where the
/// graph ties them. A size that is dynamic already stays.
std::vector<SizeEdit> resize(Editor& editor, const NewShapes& shapes, const Listener& listener);

/// The inputs that hold a batch: the first with a first axis, and all that start with its size.
std::vector<ValueId> batched_inputs(const Module& module, GraphId graph);

/// Whether the batch of these inputs is dynamic, and its samples stay apart at any size.
bool has_free_batch(const Module& module, GraphId graph, const std::vector<ValueId>& inputs);

/// Changes the first size of these inputs, which is a number, so that one run gives what single
/// runs on each sample would.
std::vector<SizeEdit> rebatch(Editor& editor, GraphId graph, const std::vector<ValueId>& inputs,
                              const GivenSize& batch, const Listener& listener);

}  // namespace shaper::resize
