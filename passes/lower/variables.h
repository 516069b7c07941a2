#pragma once

#include <map>
#include <string_view>

#include "ir/handles.h"

namespace shaper::lower {

/// A container and a name in it.
using VariableName = std::pair<std::string_view, std::string_view>;

/// Throws DeadEnd unless a VAR_HANDLE makes the tensor.
VariableName variable_of(const Module& module, Tensor handle);
/// Throws DeadEnd if the graph does anything but assign constants.
std::map<VariableName, Tensor> assigned_constants(const Module& module, GraphId graph);

}  // namespace shaper::lower
