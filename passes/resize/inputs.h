#pragma once

// Changes to what is given of a graph's inputs. Each throws BadRequest before it changes anything.

#include <vector>

#include "ir/module.h"

namespace shaper {

/// Either all shapes name their inputs, or there is one for each input, in order.
void resize_inputs(Module& module, GraphId graph, const std::vector<InputShape>& shapes);

}  // namespace shaper
