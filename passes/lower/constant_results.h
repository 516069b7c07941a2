#pragma once

#include "passes/edit/editor.h"

namespace shaper {

/// Turns the results of an operator into constants, if they are known and the budget allows.
bool store_results(Editor& editor, Operator op);

}  // namespace shaper
