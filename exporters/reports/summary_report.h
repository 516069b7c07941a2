#pragma once

#include <string>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

/// For people, in this many lines: ports, dynamic sizes, operators, costs, the target and the
/// edits.
std::string summary_report(const Module& module, const Findings& findings, size_t lines);

/// Every operator, and then the summary with nothing left out.
std::string full_report(const Module& module, const Findings& findings);

/// The root causes of the dynamic tensors, a line each; empty if there are none.
std::string causes_report(const Findings& findings);

}  // namespace shaper
