#include "passes/metadata/attached_sizes.h"

#include <charconv>

#include "passes/metadata/attached_files.h"

namespace shaper {
namespace {

/// Replaces the numbers from `at` on, if they are `old`.
bool replace_numbers_at(std::string& text, size_t at, const Dims& old, const Dims& now) {
  std::string edited = text;
  for (size_t i = 0; i < old.size(); ++i) {
    at = std::min(edited.find_first_not_of(" \t\r\n[(,", at), edited.size());
    int64_t number = 0;
    const char* first = edited.data() + at;
    const char* last = std::from_chars(first, edited.data() + edited.size(), number).ptr;
    if (last == first || old[i] != number) return false;
    const std::string digits = to_string(now[i]);
    edited.replace(at, static_cast<size_t>(last - first), digits);
    at += digits.size();
  }
  text = std::move(edited);
  return true;
}

/// After each use of a key in JSON or in a Python dictionary.
bool replace_numbers(std::string& text, std::string_view key, const Dims& old, const Dims& now) {
  if (old == now || !is_static(now)) return false;
  bool has_replaced = false;
  for (const char mark : {'"', '\''}) {
    const std::string label = fmt::format("{0}{1}{0}:", mark, key);
    for (size_t at = text.find(label); at != std::string::npos; at = text.find(label, at + 1))
      has_replaced |= replace_numbers_at(text, at + label.size(), old, now);
  }
  return has_replaced;
}

}  // namespace

std::vector<SizeEdit> follow_attached_sizes(Module& module, const Dims& old, const Dims& now) {
  std::vector<SizeEdit> edits;
  if (old.size() != 4 || now.size() != 4 || old == now) return edits;
  for (const std::string_view file : {"metadata.json", "temp_meta.txt"}) {
    const auto follow = [&](std::string& text, std::string_view key, size_t begin, size_t end) {
      const Dims before = part(old, begin, end);
      const Dims after = part(now, begin, end);
      if (!replace_numbers(text, key, before, after)) return false;
      edits.push_back({.where = fmt::format("attached file '{}'", file),
                       .what = std::string(key),
                       .before = to_string(before),
                       .after = to_string(after)});
      return true;
    };
    std::optional<std::string> text = read_attached_file(module, file);
    if (!text) continue;
    const size_t before = edits.size();
    follow(*text, "batch", 0, 1);
    // The channels come last or first.
    if (!follow(*text, "imgsz", 1, 3)) follow(*text, "imgsz", 2, 4);
    if (edits.size() > before) attach_file(module, file, *text);
  }
  return edits;
}

}  // namespace shaper
