#pragma once

#include <cstdint>

#include "ir/handles.h"

namespace shaper {

/// The lowest version of an operator that LiteRT defines for these types, ranks and options.
int32_t least_version(Operator op);

}  // namespace shaper
