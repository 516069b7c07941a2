#include "passes/metadata/attached_sizes.h"

#include <charconv>

#include "ir/support/zip.h"

namespace shaper {
namespace {

/// Replaces the numbers after a key in JSON or in a Python dictionary, if they are `old`.
bool replace_numbers(std::string& text, std::string_view key, const Dims& old, const Dims& now) {
  size_t at =
      std::min(text.find(fmt::format("\"{}\":", key)), text.find(fmt::format("'{}':", key)));
  if (at == std::string::npos) return false;
  at += key.size() + 3;
  std::string edited = text;
  for (size_t i = 0; i < old.size(); ++i) {
    at = std::min(edited.find_first_not_of(" \t\r\n[(,", at), edited.size());
    int64_t number = 0;
    const char* first = edited.data() + at;
    const char* last = std::from_chars(first, edited.data() + edited.size(), number).ptr;
    if (last == first || old[i] != number) return false;
    const std::string digits = std::to_string(now[i].number().value_or(number));
    edited.replace(at, static_cast<size_t>(last - first), digits);
    at += digits.size();
  }
  return std::exchange(text, edited) != edited;
}

}  // namespace

std::vector<SizeEdit> follow_attached_sizes(Module& module, const Dims& old, const Dims& now) {
  std::vector<SizeEdit> edits;
  if (old.size() != 4 || now.size() != 4) return edits;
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
    const auto edited = edit_zip_file(module.trailer.bytes, file, [&](std::string& text) {
      follow(text, "batch", 0, 1);
      // The channels come last or first.
      if (!follow(text, "imgsz", 1, 3)) follow(text, "imgsz", 2, 4);
    });
    if (edited) module.trailer.bytes = module.storage.keep(Bytes(*edited));
  }
  return edits;
}

}  // namespace shaper
