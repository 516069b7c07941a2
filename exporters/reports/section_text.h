#pragma once

#include <string>

#include "exporters/reports/sections.h"

namespace shaper {

/// The title, and a line for each of the first `most` rows; nothing if there are no rows.
std::string as_table(const Section& section, size_t most = SIZE_MAX);

/// As much of the sections as fits into this many lines of a screen's width. Each that is no detail
/// gets at least one line, whatever their number.
std::string fit_on_screen(const Sections& sections, size_t lines);

}  // namespace shaper
