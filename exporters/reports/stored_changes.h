#pragma once

// How what inference found differs from what the file stored.

#include <string>
#include <vector>

#include "ir/module.h"

namespace shaper {

enum class Change : uint8_t {
  none,
  filled,     ///< The file had no shape, or called a size dynamic that is a number.
  withdrawn,  ///< A stored size or rank is not proven, and is now dynamic.
  corrected,  ///< A stored size, rank or type was wrong.
};

Change change_of(const Value& value);
inline bool overrules_file(Change change) { return change >= Change::withdrawn; }

/// `tensor 'x': stored f32[1,3], inferred f32[4,3]`.
std::string describe_change(const Module& module, ValueRef value);

/// At most one warning for each kind of change that overrules the file.
std::vector<std::string> summarize_changes(const Module& module);

}  // namespace shaper
