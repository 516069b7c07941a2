#pragma once

// Values of options that inference passes over in a file, and that no kernel takes.

#include <string>

#include "ir/handles.h"

namespace shaper {

/// What is wrong with the value that this option of the operator has; empty if nothing is known to
/// be.
std::string objection_to_option(Operator op, std::string_view name);

}  // namespace shaper
