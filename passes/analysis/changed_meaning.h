#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/module.h"

namespace shaper {

/// The operators that still run after the inputs got other sizes, but no longer do what they did:
/// a slice, window or upsampling that covered a whole axis, or a reshape that now spills into the
/// batch. Each message names its operator. The facts are the new shapes.
std::vector<std::string> changes_of_meaning(const Module& module,
                                            const std::function<Shape(ValueRef)>& old_shape);

}  // namespace shaper
