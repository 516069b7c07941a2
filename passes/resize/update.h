#pragma once

#include "passes/resize/plan.h"

namespace shaper::resize {

/// Carries out a plan in these graphs, each of which comes after those that it calls, and lists
/// its amendments among the plan's edits. Inference checks each operator on the way, and leaves the
/// new shapes as facts. Throws a Fault if a shape does not come out as planned.
void update_graphs(Editor& editor, Plan& plan, const std::vector<GraphId>& graphs);

}  // namespace shaper::resize
