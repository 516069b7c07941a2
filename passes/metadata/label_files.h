#pragma once

// Files with a line for each class.

#include <string>
#include <string_view>
#include <vector>

namespace shaper {

/// The labels in a file as people save it: with a byte order mark, any line ends, blanks around a
/// label, or empty lines at its end. Refuses a file that is not UTF-8.
std::vector<std::string> parse_labels(std::string_view text);

/// The file to attach. Throws BadRequest for a label with a line break.
std::string label_file(const std::vector<std::string>& labels);

/// As MediaPipe counts those of an attached file.
size_t count_lines(std::string_view text);

}  // namespace shaper
