#pragma once

// Other sizes for a model that has its own baked into constants.
//
// Each function needs the facts to be up to date and stored, and finishes the editor. It throws a
// Fault that names the operator in the way, possibly after its first edit.

#include <map>
#include <memory>
#include <vector>

#include "ir/findings/findings.h"
#include "ir/tensor/input_shape.h"
#include "passes/edit/editor.h"
#include "passes/resize/questions.h"

namespace shaper::resize {

/// New shapes for inputs of entry graphs.
using NewShapes = std::map<ValueRef, std::vector<GivenSize>>;

/// The model has taken the likely answers to the questions that are open.
struct Resized {
  std::vector<SizeEdit> edits;
  std::vector<SizeQuestion> questions;
};

/// No plan was found, so the model is as it was.
class SizesRefused : public Fault {
 public:
  using Fault::Fault;
};

/// Gives inputs other sizes where theirs are numbers. Inputs that are not named follow where the
/// graph ties them. A size that is dynamic already stays.
Resized resize(Editor& editor, const NewShapes& shapes, const Choices& choices,
               const Listener& listener);

class Planner;

/// Tells quickly whether a resize of some inputs would have a plan. It changes no model.
class SizeTrials {
 public:
  enum class Prospect : uint8_t { refused, asks, fits };

  SizeTrials(Module& module, const NewShapes& shapes);
  SizeTrials(const SizeTrials&) = delete;
  SizeTrials& operator=(const SizeTrials&) = delete;
  ~SizeTrials();

  /// Sizes that are no numbers stay as they are. All are refused once the trials have taken long.
  Prospect judge(const NewShapes& shapes, const Choices& choices);

 private:
  std::unique_ptr<Planner> planner_;
};

/// The inputs that hold a batch: the first with a first axis, and all that start with its size.
std::vector<ValueId> batched_inputs(const Module& module, GraphId graph);

/// Whether the batch of these inputs is dynamic, and its samples stay apart at any size.
bool has_free_batch(const Module& module, GraphId graph, const std::vector<ValueId>& inputs);

/// Changes the first size of these inputs, which is a number, so that one run gives what single
/// runs on each sample would.
Resized rebatch(Editor& editor, GraphId graph, const std::vector<ValueId>& inputs,
                const GivenSize& batch, const Choices& choices, const Listener& listener);

}  // namespace shaper::resize
