#pragma once

// A part of a cut model that has only some of the whole's outputs lists them all. A join then knows
// the other part, and which outputs are more than a seam.

#include <string_view>
#include <vector>

#include "ir/module.h"

namespace shaper {

/// It holds the names of the tensors, each followed by a zero byte.
inline constexpr std::string_view cut_mark_name = "circle_shaper_cut";

/// Lists the outputs that the graph has now.
void mark_as_part(Module& module, GraphId graph);
/// Empty without a mark.
std::vector<std::string_view> outputs_of_whole(const Module& module);

}  // namespace shaper
