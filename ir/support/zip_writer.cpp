#include "ir/support/zip_writer.h"

#include "ir/support/diagnostics.h"
#include "ir/support/zip_records.h"

namespace shaper {
namespace {

/// A record that is being filled in.
class ZipRecord {
 public:
  explicit ZipRecord(Bytes old) : bytes_(old.begin(), old.end()) {}
  ZipRecord(std::string_view magic, size_t size) : ZipRecord(bytes_of(magic)) {
    bytes_.resize(size);
  }

  /// A number that is too large becomes the largest, which refers a reader to Zip64.
  template <class T>
  void set(size_t field, uint64_t number) {
    store(&bytes_[field],
          static_cast<T>(std::min<uint64_t>(number, std::numeric_limits<T>::max())));
  }

  /// For the fields that Zip64 widens, in the order that it has them.
  void set_wide(size_t field, uint64_t number, bool even_if_small = false) {
    const bool is_wide = even_if_small || number >= UINT32_MAX;
    set<uint32_t>(field, is_wide ? UINT32_MAX : number);
    if (is_wide) wide_.push_back(number);
  }

  /// Adds the extra fields. The first three arguments say where the record has those fields.
  void finish(size_t version, size_t flags, size_t extra_size, std::string_view other_extras) {
    const size_t start = bytes_.size();
    if (!wide_.empty()) {
      set<uint16_t>(version, std::max(zip::zip64_version, load<uint16_t>(&bytes_[version])));
      append(bytes_of(
          std::array{zip::extra::zip64_tag, static_cast<uint16_t>(bytes_of(wide_).size())}));
      append(bytes_of(wide_));
    }
    append(bytes_of(other_extras));
    if (bytes_.size() - start > UINT16_MAX) fail("a file of the archive has no room for Zip64");
    set<uint16_t>(extra_size, bytes_.size() - start);
    set<uint16_t>(flags, load<uint16_t>(&bytes_[flags]) & ~uint64_t{zip::has_sizes_behind_data});
  }

  void append(Bytes more) { bytes_.insert(bytes_.end(), more.begin(), more.end()); }
  [[nodiscard]] Bytes bytes() const { return bytes_; }

 private:
  std::vector<uint8_t> bytes_;
  std::vector<uint64_t> wide_;
};

ZipRecord header_for(const ZipRecords& old, const ZipContents& contents) {
  ZipRecord header(old.header);
  header.set<uint32_t>(zip::header::checksum, contents.checksum);
  header.set_wide(zip::header::data_size, contents.unpacked_size);
  // A header has both sizes in Zip64, or neither.
  header.set_wide(zip::header::packed_size, contents.size, contents.unpacked_size >= UINT32_MAX);
  header.finish(zip::header::version, zip::header::flags, zip::header::extra_size,
                old.header_extra);
  return header;
}

ZipRecord entry_for(const ZipRecords& old, const ZipContents& contents, uint64_t offset) {
  ZipRecord entry(old.entry);
  entry.set<uint32_t>(zip::entry::checksum, contents.checksum);
  entry.set_wide(zip::entry::data_size, contents.unpacked_size);
  entry.set_wide(zip::entry::packed_size, contents.size);
  entry.set_wide(zip::entry::header_offset, offset);
  entry.finish(zip::entry::version, zip::entry::flags, zip::entry::extra_size, old.entry_extra);
  entry.append(old.comment);
  return entry;
}

void write_zip64_end(size_t count, uint64_t offset, uint64_t size, Sink& sink) {
  namespace fields = zip::end_record64;
  ZipRecord end(fields::magic, fields::size);
  end.set<uint64_t>(fields::rest_size, fields::size - fields::made_by);
  end.set<uint16_t>(fields::made_by, zip::zip64_version);
  end.set<uint16_t>(fields::version, zip::zip64_version);
  end.set<uint64_t>(fields::count_here, count);
  end.set<uint64_t>(fields::count, count);
  end.set<uint64_t>(fields::directory_size, size);
  end.set<uint64_t>(fields::directory_offset, offset);
  sink.write(end.bytes());
  ZipRecord locator(zip::locator64::magic, zip::locator64::size);
  locator.set<uint64_t>(zip::locator64::record_offset, offset + size);
  locator.set<uint32_t>(zip::locator64::disks, 1);
  sink.write(locator.bytes());
}

}  // namespace

void ZipWriter::begin_file(const ZipRecords& old, const ZipContents& contents, size_t alignment) {
  const ZipRecord header = header_for(old, contents);
  const uint64_t start = draft_.size() + header.bytes().size();
  draft_.write_zeros(round_up(start, alignment) - start);
  entries_.emplace(old.index, as_text(entry_for(old, contents, offset()).bytes()));
  draft_.write(header.bytes());
}

void ZipWriter::add_file(std::string_view name, Bytes data, size_t index) {
  // Both records have these fields in the same order, from the version on.
  const auto record = [&](std::string_view magic, size_t size, size_t version) {
    const auto field = [&](size_t in_entry) { return version + (in_entry - zip::entry::version); };
    ZipRecord made(magic, size);
    made.set<uint16_t>(version, zip::first_version);
    made.set<uint16_t>(field(zip::entry::flags), zip::has_utf8_name);
    made.set<uint16_t>(field(zip::entry::date), zip::first_date);
    made.set<uint16_t>(field(zip::entry::name_size), name.size());
    made.append(bytes_of(name));
    return made;
  };
  const ZipRecord header = record(zip::header::magic, zip::header::size, zip::header::version);
  const ZipRecord entry = record(zip::entry::magic, zip::entry::size, zip::entry::version);
  begin_file({.header = header.bytes(), .entry = entry.bytes(), .index = index},
             {.checksum = checksum_of(data), .unpacked_size = data.size(), .size = data.size()});
  draft_.write(data);
}

void ZipWriter::finish(Bytes old_end) {
  namespace fields = zip::end_record;
  const uint64_t directory = offset();
  for (const auto& [index, entry] : entries_) draft_.write(bytes_of(entry));
  const uint64_t size = offset() - directory;
  const size_t count = entries_.size();
  if (count >= UINT16_MAX || offset() >= UINT32_MAX)
    write_zip64_end(count, directory, size, draft_);
  // The old record has the length of the comment that follows.
  ZipRecord end = old_end.empty() ? ZipRecord(fields::magic, fields::size) : ZipRecord(old_end);
  end.set<uint16_t>(fields::count_here, count);
  end.set<uint16_t>(fields::count, count);
  end.set<uint32_t>(fields::directory_size, size);
  end.set<uint32_t>(fields::directory_offset, directory);
  draft_.write(end.bytes());
}

}  // namespace shaper
