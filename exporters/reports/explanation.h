#pragma once

#include <string>

#include "ir/findings.h"
#include "ir/module.h"

namespace shaper {

/// A tensor's shape and, for each size that is no number, the operators that lead to it.
std::string explain(const Module& module, const Findings& findings, ValueRef value);

}  // namespace shaper
