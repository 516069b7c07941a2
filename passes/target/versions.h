#pragma once

#include <cstdint>

#include "ir/handles.h"

namespace shaper {

/// The lowest version of an operator that LiteRT defines for these types, ranks and options.
int32_t least_version(Operator op);
/// The version that brought the newest of its features. The converter goes by the first feature
/// that it finds, so this may be above `least_version`, and a release before it would misread the
/// operator.
int32_t needed_version(Operator op);

}  // namespace shaper
