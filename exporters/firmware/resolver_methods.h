#pragma once

#include <set>
#include <string>

#include "ir/module.h"

namespace shaper {

/// The methods of TFLite Micro's MicroMutableOpResolver that register the module's operators.
/// Refuses a custom operator that has none.
std::set<std::string> resolver_methods(const Module& module);

}  // namespace shaper
