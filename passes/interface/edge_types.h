#pragma once

#include <string>
#include <vector>

#include "passes/edit/editor.h"
#include "passes/metadata/description.h"

namespace shaper {

/// Adds or removes QUANTIZE and DEQUANTIZE at the inputs or outputs of these graphs, and finishes
/// the editor. `request` is a type, or `NAME:TYPE` for the ports that a name, glob or `#index`
/// gives. Returns a line for each port, with the scale that its caller needs. Throws BadRequest
/// before it changes anything.
std::vector<std::string> set_edge_types(Editor& editor, const std::vector<GraphId>& graphs,
                                        Side side, std::string_view request,
                                        const Listener& listener);

}  // namespace shaper
