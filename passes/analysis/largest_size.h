#pragma once

#include <cstdint>
#include <string>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

/// `seq <= 1536`: the largest accepted size up to which the first subgraph's peak stays within
/// `budget` bytes. Throws Fault if there is none, and BadRequest unless the peak is a formula in
/// just one input size.
std::string largest_fitting_size(const Module& module, const Findings& findings, uint64_t budget);

}  // namespace shaper
