#pragma once

#include <string>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

/// The graph for Graphviz, without its constants: shapes on the edges, the dynamic part in orange
/// and its causes in red.
std::string dot_report(const Module& module, const Findings& findings);

}  // namespace shaper
