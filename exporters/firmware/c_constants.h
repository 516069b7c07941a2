#pragma once

#include <string>
#include <string_view>

#include "ir/findings/memory_plan.h"
#include "ir/module.h"

namespace shaper {

inline constexpr std::string_view c_constants_includes =
    "#include <array>\n#include <cstddef>\n#include <cstdint>\n#include <limits>\n";

/// C++ for what firmware must know of a model when it is compiled: the arena's size, the number of
/// resource variables, and the inputs and outputs. Each name starts with `prefix`.
std::string c_constants(const Module& module, std::string_view prefix, const ArenaSizes& arena);

}  // namespace shaper
