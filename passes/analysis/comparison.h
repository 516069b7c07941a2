#pragma once

#include <vector>

#include "ir/findings/findings.h"
#include "ir/module.h"

namespace shaper {

/// How two inferred modules differ. The file format, metadata, the order of operators and the names
/// of inner tensors and of sizes do not count.
std::vector<Difference> compare_modules(const Module& first, const Module& second);

}  // namespace shaper
