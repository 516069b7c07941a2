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

/// For each tensor whose stored shape or type was overruled, a line such as
/// `tensor 'x': stored f32[1,3], inferred f32[4,3]`.
std::vector<std::string> list_corrections(const Module& module);
/// The same for any change. Converters store no shape for a scalar, so that is none.
std::vector<std::string> list_differences(const Module& module);

/// At most one warning for each kind of change that overrules the file.
std::vector<std::string> summarize_changes(const Module& module);

}  // namespace shaper
