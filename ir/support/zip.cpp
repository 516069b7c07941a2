#include "ir/support/zip.h"

#include <zlib.h>

#include <algorithm>

#include "ir/support/diagnostics.h"
#include "ir/support/zip_records.h"

namespace shaper {
namespace {

constexpr uint16_t stored_method = 0;

std::optional<std::string> unpacked(Bytes packed, uint16_t method, size_t size) {
  constexpr size_t largest = size_t{1} << 24U;
  if (method == stored_method) return std::string(as_text(packed));
  z_stream stream{};
  if (method != Z_DEFLATED || size > largest || inflateInit2(&stream, -MAX_WBITS) != Z_OK)
    return std::nullopt;
  std::string text(size, '\0');
  stream.next_in = const_cast<uint8_t*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  stream.next_out = reinterpret_cast<uint8_t*>(text.data());
  stream.avail_out = static_cast<uInt>(size);
  const bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  return is_whole ? std::optional(std::move(text)) : std::nullopt;
}

/// A file's header and its entry have these fields in the same order, from the flags on.
void describe_stored(uint8_t* flags, Bytes data) {
  namespace entry = zip::entry;
  const auto field = [&](size_t offset) { return flags + (offset - entry::flags); };
  store(flags, static_cast<uint16_t>(load<uint16_t>(flags) & ~zip::has_sizes_behind_data));
  store(field(entry::method), stored_method);
  store(field(entry::checksum), checksum_of(data));
  store(field(entry::packed_size), static_cast<uint32_t>(data.size()));
  store(field(entry::data_size), static_cast<uint32_t>(data.size()));
}

}  // namespace

uint32_t checksum_of(Bytes bytes, uint32_t before) {
  return static_cast<uint32_t>(crc32_z(before, bytes.data(), bytes.size()));
}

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

std::optional<std::vector<uint8_t>> edit_zip_file(
    Bytes bytes, std::string_view name, const std::function<void(std::string& text)>& edit) {
  namespace entry = zip::entry;
  namespace header = zip::header;
  const auto directory = find_zip_directory(bytes);
  if (!directory) return std::nullopt;
  const auto short_at = [&](size_t at) { return load<uint16_t>(&bytes[at]); };
  const auto long_at = [&](size_t at) -> size_t { return load<uint32_t>(&bytes[at]); };
  const std::span<const size_t> fields = directory->offset_fields;
  const auto position = [&](size_t field) {
    return directory->start - (long_at(fields[0]) - long_at(field));
  };
  const auto found = std::find_if(fields.begin() + 1, fields.end(), [&](size_t field) {
    const size_t at = field - entry::header_offset;
    return as_text(bytes).substr(at + entry::size, short_at(at + entry::name_size)) == name;
  });
  if (found == fields.end()) return std::nullopt;

  const size_t listed = *found - entry::header_offset;
  const size_t head = position(*found);
  size_t next = directory->start;
  for (const size_t field : fields) {
    if (position(field) > head) next = std::min(next, position(field));
  }
  if (head >= next || next - head < header::size) return std::nullopt;
  const size_t data = head + header::size + short_at(head + header::name_size) +
                      short_at(head + header::extra_size);
  const size_t packed_size = long_at(listed + entry::packed_size);
  if (data + packed_size > next) return std::nullopt;
  const auto old = unpacked(bytes.subspan(data, packed_size), short_at(listed + entry::method),
                            long_at(listed + entry::data_size));
  if (!old || checksum_of(bytes_of(*old)) != long_at(listed + entry::checksum)) return std::nullopt;
  std::string text = *old;
  edit(text);
  if (text == *old) return std::nullopt;

  std::vector<uint8_t> result;
  for (const Bytes piece : {bytes.first(data), bytes_of(text), bytes.subspan(next)})
    result.insert(result.end(), piece.begin(), piece.end());
  const auto moved = [&](size_t at) { return at + result.size() - bytes.size(); };
  describe_stored(&result[head + header::flags], bytes_of(text));
  describe_stored(&result[moved(listed) + entry::flags], bytes_of(text));
  for (const size_t field : fields) {
    if (position(field) > head)
      store(&result[moved(field)], static_cast<uint32_t>(moved(long_at(field))));
  }
  return result;
}

}  // namespace shaper
