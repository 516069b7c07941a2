#pragma once

#include <string>
#include <string_view>

namespace shaper {

/// What a file that is no model seems to be, and what to do about it.
std::string describe_foreign_file(std::string_view contents);

}  // namespace shaper
