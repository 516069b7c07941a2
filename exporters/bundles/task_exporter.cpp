// A .task file keeps the records of its zip archive, with new sizes, offsets and checksums.

#include "exporters/bundles/bundle_exporter.h"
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
    if (bytes_.size() - start > UINT16_MAX) fail("a file of the bundle has no room for Zip64");
    set<uint16_t>(extra_size, bytes_.size() - start);
    set<uint16_t>(flags, load<uint16_t>(&bytes_[flags]) & ~uint64_t{zip::has_sizes_behind_data});
  }

  void append(Bytes more) { bytes_.insert(bytes_.end(), more.begin(), more.end()); }
  [[nodiscard]] Bytes bytes() const { return bytes_; }

 private:
  std::vector<uint8_t> bytes_;
  std::vector<uint64_t> wide_;
};

struct ZipContents {
  uint32_t checksum;
  uint64_t unpacked_size;
  uint64_t size;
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

void write_zip_end(const BundleLayout& bundle, uint64_t offset, uint64_t size, Sink& sink) {
  namespace fields = zip::end_record;
  const size_t count = bundle.sections.size();
  if (count >= UINT16_MAX || offset + size >= UINT32_MAX)
    write_zip64_end(count, offset, size, sink);
  // The old record has the length of the comment that follows.
  ZipRecord end(bundle.bytes.subspan(bundle.offset_of(bundle.tail) - fields::size));
  end.set<uint16_t>(fields::count_here, count);
  end.set<uint16_t>(fields::count, count);
  end.set<uint32_t>(fields::directory_size, size);
  end.set<uint32_t>(fields::directory_offset, offset);
  sink.write(end.bytes());
}

ZipContents zip_contents(const BundleSection& section, const Source& source, const Draft* draft) {
  const auto& old = std::get<ZipRecords>(section.record);
  if (draft == nullptr)
    return {
        .checksum = old.checksum, .unpacked_size = old.unpacked_size, .size = section.data.size()};
  // A new checksum would hide the damage. A nested bundle has its own for what is in it.
  if (!section.nested && checksum_of(source, section.data) != old.checksum)
    fail("the bundle is damaged: {} does not match its checksum", quote_shortened(section.name));
  return {.checksum = draft->checksum(), .unpacked_size = draft->size(), .size = draft->size()};
}

}  // namespace

void export_task(const BundleLayout& bundle, const Source& source, const NewSections& contents,
                 Sink& sink) {
  Draft archive;
  archive.copy(source, bundle.head);
  std::map<size_t, ZipRecord> entries;
  for (const BundleSection& section : bundle.sections) {
    const auto& old = std::get<ZipRecords>(section.record);
    const Draft* draft = contents.contains(&section) ? &contents.at(&section) : nullptr;
    const ZipContents described = zip_contents(section, source, draft);
    const ZipRecord header = header_for(old, described);
    // Readers tell the format by the first header, which therefore stays where it is.
    if (!entries.empty()) {
      const uint64_t start = archive.size() + header.bytes().size();
      archive.write_zeros(round_up(start, kept_alignment(bundle.offset_of(section.data))) - start);
    }
    entries.emplace(old.index, entry_for(old, described, archive.size() - bundle.zip_origin));
    archive.write(header.bytes());
    draft == nullptr ? archive.copy(source, section.data) : draft->write_to(archive);
  }
  const uint64_t directory = archive.size();
  for (const auto& [index, entry] : entries) archive.write(entry.bytes());
  write_zip_end(bundle, directory - bundle.zip_origin, archive.size() - directory, archive);
  archive.write_to(sink);
}

}  // namespace shaper
