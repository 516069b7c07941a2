// A .task file: a zip archive whose files are stored, and aligned by zeros before their headers.

#include "importers/binary_importer.h"
#include "importers/bundles/bundle_importer.h"
#include "ir/support/diagnostics.h"
#include "ir/support/zip.h"
#include "ir/support/zip_records.h"

namespace shaper {
namespace {

constexpr size_t most_leading_zeros = size_t{1} << 16U;
constexpr size_t most_nested_archives = 8;

std::optional<size_t> first_zip_header(Bytes file) {
  const size_t start = as_text(file).substr(0, most_leading_zeros).find_first_not_of('\0');
  if (start == std::string_view::npos ||
      !as_text(file).substr(start).starts_with(zip::header::magic))
    return std::nullopt;
  return start;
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

class TaskReader {
 public:
  TaskReader(Bytes file, size_t start, size_t depth)
      : file_(file),
        depth_(depth),
        bundle_{.format = BundleFormat::task, .bytes = file, .head = file.first(start)} {}

  BundleLayout run() {
    for (Bytes directory = find_directory(); !directory.empty();)
      bundle_.sections.push_back(read_entry(directory));
    expect(bundle_.sections.size() % (UINT16_MAX + 1) == count_ % (UINT16_MAX + 1) ||
               count_ == UINT16_MAX,
           "its directory lacks entries");
    check_order();
    for (BundleSection& section : bundle_.sections) classify(section);
    return std::move(bundle_);
  }

 private:
  static void expect(bool holds, std::string_view problem) {
    if (!holds) fail("the bundle is a truncated or damaged zip archive: {}", problem);
  }

  static size_t short_at(Bytes record, size_t field) { return load<uint16_t>(&record[field]); }

  Bytes find_directory() {
    const std::optional<size_t> found = find_zip_end(file_);
    expect(found.has_value(), "its directory is missing");
    size_t end = found.value_or(0);
    bundle_.tail = file_.subspan(end + zip::end_record::size);
    count_ = short_at(file_, end + zip::end_record::count);
    uint64_t size = load<uint32_t>(&file_[end + zip::end_record::directory_size]);
    uint64_t offset = load<uint32_t>(&file_[end + zip::end_record::directory_offset]);
    constexpr size_t wide_records = zip::end_record64::size + zip::locator64::size;
    if (end >= wide_records &&
        as_text(file_).substr(end - zip::locator64::size).starts_with(zip::locator64::magic)) {
      end -= wide_records;
      expect(as_text(file_).substr(end).starts_with(zip::end_record64::magic),
             "its Zip64 record is missing");
      count_ = load<uint64_t>(&file_[end + zip::end_record64::count]);
      size = load<uint64_t>(&file_[end + zip::end_record64::directory_size]);
      offset = load<uint64_t>(&file_[end + zip::end_record64::directory_offset]);
    }
    // Of a truncated bundle, the directory that is found may be that of an archive inside it.
    expect(size <= end && offset <= end - size && end - size - offset <= bundle_.head.size(),
           "its directory is missing or misplaced");
    bundle_.zip_origin = end - size - offset;
    body_ = file_.first(end - size);
    return file_.subspan(end - size, size);
  }

  /// Takes the entry off the front of `directory`.
  BundleSection read_entry(Bytes& directory) const {
    const auto take = [](Bytes& from, size_t size) {
      expect(size <= from.size(), "an entry of its directory is cut short");
      return std::exchange(from, from.subspan(size)).first(size);
    };
    const Bytes entry = take(directory, zip::entry::size);
    expect(as_text(entry).starts_with(zip::entry::magic), "its directory cannot be read");
    const Bytes name = take(directory, short_at(entry, zip::entry::name_size));
    ZipRecords records{.entry = {entry.data(), entry.size() + name.size()},
                       .checksum = load<uint32_t>(&entry[zip::entry::checksum]),
                       .index = bundle_.sections.size()};
    Bytes wide = split_extra_fields(take(directory, short_at(entry, zip::entry::extra_size)),
                                    records.entry_extra);
    records.comment = take(directory, short_at(entry, zip::entry::comment_size));
    const auto number = [&](size_t field) -> uint64_t {
      const auto narrow = load<uint32_t>(&entry[field]);
      return narrow != UINT32_MAX ? narrow : load<uint64_t>(take(wide, sizeof(uint64_t)).data());
    };
    records.unpacked_size = number(zip::entry::data_size);
    const uint64_t size = number(zip::entry::packed_size);
    const uint64_t offset = number(zip::entry::header_offset);
    const Bytes data = read_header(offset, size, as_text(name), records);
    return {.name = std::string(as_text(name)), .data = data, .record = std::move(records)};
  }

  /// Returns the data that follows the header.
  Bytes read_header(uint64_t offset, uint64_t size, std::string_view name,
                    ZipRecords& records) const {
    const std::string what = quote_shortened(name);
    const Bytes body = body_.subspan(bundle_.zip_origin);
    records.header = bundle_part(body, offset, zip::header::size + name.size(), what);
    expect(as_text(records.header).starts_with(zip::header::magic) &&
               short_at(records.header, zip::header::name_size) == name.size() &&
               as_text(records.header).ends_with(name),
           fmt::format("{} is not where its directory says", what));
    offset += records.header.size();
    const Bytes extra =
        bundle_part(body, offset, short_at(records.header, zip::header::extra_size), what);
    split_extra_fields(extra, records.header_extra);
    return bundle_part(body, offset + extra.size(), size, what);
  }

  void check_order() {
    const auto start_of = [this](const BundleSection& section) {
      return bundle_.offset_of(std::get<ZipRecords>(section.record).header);
    };
    std::ranges::sort(bundle_.sections, {}, start_of);
    size_t end = bundle_.head.size();
    for (const BundleSection& section : bundle_.sections) {
      expect(start_of(section) >= end, "its files overlap");
      end = bundle_.offset_of(section.data) + section.data.size();
    }
  }

  void classify(BundleSection& section) const {
    const ZipRecords& records = std::get<ZipRecords>(section.record);
    const std::string& name = section.name;
    const std::string what = quote_shortened(name);
    if ((short_at(records.entry, zip::entry::flags) & zip::is_encrypted) != 0)
      fail("{} is encrypted", what);
    const bool is_named_as_model =
        name.ends_with(".tflite") || name.ends_with(".circle") || name.starts_with("TF_LITE_");
    if (short_at(records.entry, zip::entry::method) != 0) {
      if (!is_named_as_model && !name.ends_with(".task")) return;
      fail(
          "{} is compressed in this zip archive, and a bundle stores its models as they are\n"
          "  hint: unpack the model, or pack it again with 'zip -0'",
          what);
    }
    expect(records.unpacked_size == section.data.size(), fmt::format("{} has two sizes", what));
    if (is_named_as_model || binary_format(section.data)) {
      section.kind = SectionKind::model;
    } else if (name == "METADATA") {
      section.kind = SectionKind::llm_parameters;
    } else if (name.ends_with(".task")) {
      section.kind = SectionKind::bundle;
      section.nested = std::make_unique<BundleLayout>(read_nested(section.data, what));
    }
  }

  [[nodiscard]] BundleLayout read_nested(Bytes data, std::string_view what) const {
    if (depth_ >= most_nested_archives)
      fail("bundles are nested more than {} deep", most_nested_archives);
    try {
      const std::optional<size_t> start = first_zip_header(data);
      if (!start) fail("this is not a zip archive");
      return TaskReader(data, *start, depth_ + 1).run();
    } catch (const Fault& fault) {
      fail("{}: {}", what, fault.what());
    }
  }

  Bytes file_;
  size_t depth_;
  BundleLayout bundle_;
  Bytes body_;  ///< What precedes the directory.
  uint64_t count_ = 0;
};

}  // namespace

std::optional<BundleLayout> import_task(Bytes file) {
  const std::optional<size_t> start = first_zip_header(file);
  if (!start) return std::nullopt;
  return TaskReader(file, *start, 0).run();
}

}  // namespace shaper
