#include "ir/support/zip.h"

#include <zlib.h>

#include <algorithm>
#include <utility>

#include "ir/support/diagnostics.h"
#include "ir/support/zip_records.h"

namespace shaper {
namespace {

constexpr size_t largest_unpacked = size_t{1} << 28U;

size_t short_at(Bytes record, size_t field) { return load<uint16_t>(&record[field]); }

std::optional<std::string> inflated(Bytes packed, size_t size) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) return std::nullopt;
  std::string text(size, '\0');
  stream.next_in = const_cast<uint8_t*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  stream.next_out = reinterpret_cast<uint8_t*>(text.data());
  stream.avail_out = static_cast<uInt>(size);
  const bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  return is_whole ? std::optional(std::move(text)) : std::nullopt;
}

/// Where the record lies that ends an archive.
std::optional<size_t> find_zip_end(Bytes bytes) {
  namespace end_record = zip::end_record;
  const std::string_view text = as_text(bytes);
  if (text.size() < end_record::size) return std::nullopt;
  const size_t window = text.size() - std::min(text.size(), end_record::longest);
  const size_t found =
      text.substr(window).rfind(end_record::magic, text.size() - window - end_record::size);
  if (found == std::string_view::npos) return std::nullopt;
  const size_t end = window + found;
  if (end + end_record::size + short_at(bytes, end + end_record::comment_size) > bytes.size())
    return std::nullopt;
  return end;
}

bool has_zip64_locator(Bytes bytes, size_t end) {
  return end >= zip::locator64::size &&
         as_text(bytes).substr(end - zip::locator64::size).starts_with(zip::locator64::magic);
}

/// Returns the contents of the Zip64 field, and adds all else to `others`.
Bytes split_extra_fields(Bytes fields, std::string& others) {
  Bytes wide;
  while (fields.size() >= zip::extra::size) {
    const size_t size = zip::extra::size + load<uint16_t>(&fields[zip::extra::length]);
    if (size > fields.size()) break;
    if (load<uint16_t>(fields.data()) == zip::extra::zip64_tag) {
      wide = fields.first(size).subspan(zip::extra::size);
    } else {
      others += as_text(fields.first(size));
    }
    fields = fields.subspan(size);
  }
  others += as_text(fields);
  return wide;
}

class ZipReader {
 public:
  explicit ZipReader(Bytes bytes) : bytes_(bytes) {}

  ZipArchive run() {
    for (Bytes directory = find_directory(); !directory.empty();)
      archive_.files.push_back(read_entry(directory));
    expect(archive_.files.size() % (UINT16_MAX + 1) == count_ % (UINT16_MAX + 1) ||
               count_ == UINT16_MAX,
           "its directory lacks entries");
    sort_files();
    return std::move(archive_);
  }

 private:
  static void expect(bool holds, std::string_view problem) {
    if (!holds) fail("{}", problem);
  }

  Bytes find_directory() {
    const std::optional<size_t> found = find_zip_end(bytes_);
    expect(found.has_value(), "its directory is missing");
    size_t end = found.value_or(0);
    archive_.end = bytes_.subspan(end);
    count_ = short_at(archive_.end, zip::end_record::count);
    uint64_t size = load<uint32_t>(&archive_.end[zip::end_record::directory_size]);
    uint64_t offset = load<uint32_t>(&archive_.end[zip::end_record::directory_offset]);
    constexpr size_t wide_records = zip::end_record64::size + zip::locator64::size;
    if (end >= wide_records && has_zip64_locator(bytes_, end)) {
      end -= wide_records;
      expect(as_text(bytes_).substr(end).starts_with(zip::end_record64::magic),
             "its Zip64 record is missing");
      count_ = load<uint64_t>(&bytes_[end + zip::end_record64::count]);
      size = load<uint64_t>(&bytes_[end + zip::end_record64::directory_size]);
      offset = load<uint64_t>(&bytes_[end + zip::end_record64::directory_offset]);
    }
    expect(size <= end && offset <= INT64_MAX, "its directory is missing or misplaced");
    archive_.start = archive_.directory = end - size;
    archive_.origin = static_cast<int64_t>(end - size) - static_cast<int64_t>(offset);
    return bytes_.subspan(end - size, size);
  }

  /// Takes the entry off the front of `directory`.
  ZipFile read_entry(Bytes& directory) const {
    const auto take = [](Bytes& from, size_t size) {
      expect(size <= from.size(), "an entry of its directory is cut short");
      return std::exchange(from, from.subspan(size)).first(size);
    };
    const Bytes entry = take(directory, zip::entry::size);
    expect(as_text(entry).starts_with(zip::entry::magic), "its directory cannot be read");
    const Bytes name = take(directory, short_at(entry, zip::entry::name_size));
    ZipFile file{.name = as_text(name),
                 .records = {.entry = {entry.data(), entry.size() + name.size()},
                             .checksum = load<uint32_t>(&entry[zip::entry::checksum]),
                             .index = archive_.files.size()}};
    Bytes wide = split_extra_fields(take(directory, short_at(entry, zip::entry::extra_size)),
                                    file.records.entry_extra);
    file.records.comment = take(directory, short_at(entry, zip::entry::comment_size));
    const auto number = [&](size_t field) -> uint64_t {
      const auto narrow = load<uint32_t>(&entry[field]);
      return narrow != UINT32_MAX ? narrow : load<uint64_t>(take(wide, sizeof(uint64_t)).data());
    };
    file.records.unpacked_size = number(zip::entry::data_size);
    const uint64_t size = number(zip::entry::packed_size);
    read_header(number(zip::entry::header_offset) + static_cast<uint64_t>(archive_.origin), size,
                file);
    return file;
  }

  /// Also finds the data, which follows it.
  void read_header(uint64_t position, uint64_t size, ZipFile& file) const {
    const auto take = [&](uint64_t count) {
      if (position > archive_.directory || count > archive_.directory - position)
        fail("{} lies outside it", quote_shortened(file.name));
      return bytes_.subspan(std::exchange(position, position + count), count);
    };
    const Bytes header = file.records.header = take(zip::header::size + file.name.size());
    if (!as_text(header).starts_with(zip::header::magic) ||
        short_at(header, zip::header::name_size) != file.name.size() ||
        !as_text(header).ends_with(file.name))
      fail("{} is not where its directory says", quote_shortened(file.name));
    split_extra_fields(take(short_at(header, zip::header::extra_size)), file.records.header_extra);
    file.data = take(size);
  }

  void sort_files() {
    const auto start_of = [](const ZipFile& file) { return file.records.header.data(); };
    std::ranges::sort(archive_.files, {}, start_of);
    const uint8_t* end = bytes_.data();
    for (const ZipFile& file : archive_.files) {
      expect(start_of(file) >= end, "its files overlap");
      end = file.data.data() + file.data.size();
    }
    if (!archive_.files.empty())
      archive_.start = static_cast<size_t>(start_of(archive_.files[0]) - bytes_.data());
  }

  Bytes bytes_;
  ZipArchive archive_;
  uint64_t count_ = 0;
};

}  // namespace

bool ZipFile::is_compressed() const { return short_at(records.entry, zip::entry::method) != 0; }

bool ZipFile::is_encrypted() const {
  return (short_at(records.entry, zip::entry::flags) & zip::is_encrypted) != 0;
}

std::string ZipFile::contents() const {
  const std::string what = "the attached file " + quote_shortened(name);
  if (is_encrypted()) fail("{} is encrypted", what);
  if (is_compressed() && short_at(records.entry, zip::entry::method) != Z_DEFLATED)
    fail("{} is compressed by another method than Deflate", what);
  if (is_compressed() && records.unpacked_size > largest_unpacked)
    fail("{} unpacks to more than {}", what, spell_bytes(largest_unpacked));
  std::optional text =
      is_compressed() ? inflated(data, records.unpacked_size) : std::string(as_text(data));
  if (!text || checksum_of(bytes_of(*text)) != records.checksum) fail("{} is damaged", what);
  return *std::move(text);
}

const ZipFile* ZipArchive::find(std::string_view name) const {
  const auto found = std::ranges::find(files, name, &ZipFile::name);
  return found == files.end() ? nullptr : &*found;
}

ZipArchive read_zip(Bytes bytes) { return ZipReader(bytes).run(); }

std::optional<ZipArchive> read_appended_zip(Bytes bytes) {
  const std::optional<size_t> end = find_zip_end(bytes);
  if (!end) return std::nullopt;
  if (has_zip64_locator(bytes, *end))
    fail("the appended archive is a Zip64, which this build cannot carry over");
  try {
    return read_zip(bytes);
  } catch (const Fault&) {
    return std::nullopt;
  }
}

uint32_t checksum_of(Bytes bytes, uint32_t before) {
  return static_cast<uint32_t>(crc32_z(before, bytes.data(), bytes.size()));
}

}  // namespace shaper
