#pragma once

#include <string>
#include <vector>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

/// A few lines on each of interface, operators, shapes and weights, as `first -> second`.
std::vector<std::string> diff_report(const Module& first, const Module& second,
                                     const std::vector<Difference>& differences);

}  // namespace shaper
