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

/// The classes of an attached file, as MediaPipe counts them. Labels may end in one empty line,
/// whereas every line of a calibration counts, even that after the last line break.
size_t count_labels(std::string_view text);
size_t count_calibrations(std::string_view text);

}  // namespace shaper
