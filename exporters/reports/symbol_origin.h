#pragma once

#include <string>

#include "ir/module.h"

namespace shaper {

/// Where a symbol comes from, in words: `input 'image' axis 0`.
std::string describe_origin(const Module& module, const Symbol& symbol);

}  // namespace shaper
