#pragma once

// What the command says of a model once it is compiled.

#include <string>

#include "circle_shaper/model.h"

namespace shaper::cli {

/// A line for each thing that was done to the selected model, each after `prefix`.
std::string describe_outcome(Model& model, const Summary& summary, const PipelineResult& result,
                             const std::string& prefix);

/// What the target has against a model, as lines. Each is empty if there is nothing to say.
struct Objections {
  std::string refusal;
  std::string fallbacks;
};

/// `beside_summary` says that a summary on the screen has the reasons, and lacks only the advice.
Objections describe_fit(const TargetFit& fit, const std::string& input, bool beside_summary);

}  // namespace shaper::cli
