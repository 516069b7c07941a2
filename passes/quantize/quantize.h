#pragma once

// Quantising a model. docs/quantizing.md says what each mode does, and why.

#include <vector>

#include "passes/edit/editor.h"
#include "passes/quantize/plan.h"

namespace shaper::quantize {

struct Outcome {
  std::vector<QuantizedWeights> weights;
  FloatOperators float_operators;
};

/// Whether the glob names the result or the weights of some operator.
bool names_a_layer(const Module& module, const std::string& glob);

/// Throws BadRequest for a mode that the target lacks. It finishes the editor.
Outcome run(Editor& editor, const Request& request, const Listener& listener);

}  // namespace shaper::quantize
