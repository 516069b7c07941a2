#include "ir/support/zip.h"

#include <algorithm>

#include "ir/support/diagnostics.h"
#include "ir/support/zip_records.h"

namespace shaper {

std::optional<size_t> find_zip_end(Bytes bytes) {
  namespace end_record = zip::end_record;
  const std::string_view text = as_text(bytes);
  if (text.size() < end_record::size) return std::nullopt;
  const size_t window = text.size() - std::min(text.size(), end_record::longest);
  const size_t found =
      text.substr(window).rfind(end_record::magic, text.size() - window - end_record::size);
  if (found == std::string_view::npos) return std::nullopt;
  const size_t end = window + found;
  if (end + end_record::size + load<uint16_t>(&bytes[end + end_record::comment_size]) >
      bytes.size())
    return std::nullopt;
  return end;
}

std::optional<ZipDirectory> find_zip_directory(Bytes bytes) {
  namespace end_record = zip::end_record;
  namespace entry = zip::entry;
  const std::optional<size_t> found = find_zip_end(bytes);
  if (!found) return std::nullopt;
  const size_t end = *found;
  const std::string_view text = as_text(bytes);
  const auto short_at = [&](size_t at) -> size_t { return load<uint16_t>(&bytes[at]); };
  const auto long_at = [&](size_t at) -> size_t { return load<uint32_t>(&bytes[at]); };
  if (end >= zip::locator64::size &&
      text.substr(end - zip::locator64::size).starts_with(zip::locator64::magic)) {
    fail("the appended archive is a Zip64, which this build cannot carry over");
  }

  const size_t size = long_at(end + end_record::directory_size);
  if (size > end) return std::nullopt;
  ZipDirectory directory{.start = end - size,
                         .offset_fields = {end + end_record::directory_offset}};
  const size_t stated_start = long_at(end + end_record::directory_offset);
  size_t least_offset = stated_start;
  for (size_t at = directory.start; at < end;) {
    if (at + entry::size > end || !text.substr(at).starts_with(entry::magic)) return std::nullopt;
    directory.offset_fields.push_back(at + entry::header_offset);
    least_offset = std::min(least_offset, long_at(at + entry::header_offset));
    at += entry::size + short_at(at + entry::name_size) + short_at(at + entry::extra_size) +
          short_at(at + entry::comment_size);
  }
  if (stated_start - least_offset > directory.start) return std::nullopt;
  directory.first_entry = directory.start - (stated_start - least_offset);
  directory.is_absolute = least_offset > 0;
  return directory;
}

}  // namespace shaper
