#pragma once

#include <string>
#include <vector>

#include "passes/edit/editor.h"

namespace shaper {

/// Turns the states of recurrent operators, and the variables that the model writes, into inputs
/// `state_in_N` and outputs `state_out_N`. Returns a line for each state. Refuses a model that
/// would keep any state that it knows of. Needs `recurrent::reserve_loops`.
std::vector<std::string> expose_state(Editor& editor, const Listener& listener);

}  // namespace shaper
