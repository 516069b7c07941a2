#pragma once

#include <string>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

/// For people: inputs and outputs, requirements, root causes, costs, and corrected shapes.
std::string summary_report(const Module& module, const Findings& findings);

/// The root causes of the dynamic tensors, a line each; empty if there are none.
std::string causes_report(const Findings& findings);

}  // namespace shaper
