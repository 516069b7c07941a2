#pragma once

#include <string>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

/// A tensor's shape and, for each size that is no number, the operators that lead to it.
std::string explain(const Module& module, ValueRef value, const Explanation& explanation);

}  // namespace shaper
