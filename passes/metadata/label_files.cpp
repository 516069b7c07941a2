#include "passes/metadata/label_files.h"

#include <algorithm>

#include "ir/lookup.h"

namespace shaper {

std::vector<std::string> parse_labels(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<std::string> labels;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    if (!is_plain_text(line))
      fail("line {} is not plain UTF-8 text\n  hint: save the file as UTF-8", labels.size() + 1);
    labels.emplace_back(trimmed(line));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

std::string label_file(const std::vector<std::string>& labels) {
  std::string text;
  for (const std::string& label : labels) {
    if (!is_plain_text(label))
      fail<BadRequest>("the label {} is not one line of UTF-8", quote_shortened(label));
    text += label + '\n';
  }
  return text;
}

size_t count_labels(std::string_view text) {
  if (text.empty()) return 0;
  if (text.ends_with('\n')) text.remove_suffix(1);
  const bool ends_empty = text.ends_with('\n') || text.ends_with("\n\r");
  return count_calibrations(text) - (ends_empty ? 1 : 0);
}

size_t count_calibrations(std::string_view text) {
  return static_cast<size_t>(std::ranges::count(text, '\n')) + 1;
}

}  // namespace shaper
