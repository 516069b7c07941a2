#pragma once

#include <string>

namespace shaper {

/// The tables of all targets and the lowerings, in Markdown.
std::string list_targets();

}  // namespace shaper
