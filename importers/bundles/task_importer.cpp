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

[[noreturn]] void fail_as_damaged(std::string_view problem) {
  fail("the bundle is a truncated or damaged zip archive: {}", problem);
}

BundleLayout read_task(Bytes file, size_t start, size_t depth);

BundleLayout read_nested(const ZipFile& file, size_t depth) {
  if (depth > most_nested_archives)
    fail("bundles are nested more than {} deep", most_nested_archives);
  try {
    const std::optional<size_t> start = first_zip_header(file.data);
    if (!start) fail("this is not a zip archive");
    return read_task(file.data, *start, depth);
  } catch (const Fault& fault) {
    fail("{}: {}", quote_shortened(file.name), fault.what());
  }
}

BundleSection section_of(const ZipFile& file, size_t depth) {
  const std::string_view name = file.name;
  const std::string what = quote_shortened(name);
  BundleSection section{.name = std::string(name), .data = file.data, .record = file.records};
  if (file.is_encrypted()) fail("{} is encrypted", what);
  const bool is_named_as_model =
      name.ends_with(".tflite") || name.ends_with(".circle") || name.starts_with("TF_LITE_");
  if (file.is_compressed()) {
    if (!is_named_as_model && !name.ends_with(".task")) return section;
    fail(
        "{} is compressed in this zip archive, and a bundle stores its models as they are\n"
        "  hint: unpack the model, or pack it again with 'zip -0'",
        what);
  }
  if (file.records.unpacked_size != file.data.size()) fail_as_damaged(what + " has two sizes");
  if (is_named_as_model || binary_format(file.data)) {
    section.kind = SectionKind::model;
  } else if (name == "METADATA") {
    section.kind = SectionKind::llm_parameters;
  } else if (name.ends_with(".task")) {
    section.kind = SectionKind::bundle;
    section.nested = std::make_unique<BundleLayout>(read_nested(file, depth + 1));
  }
  return section;
}

BundleLayout read_task(Bytes file, size_t start, size_t depth) {
  ZipArchive archive;
  try {
    archive = read_zip(file);
  } catch (const Fault& fault) {
    fail_as_damaged(fault.what());
  }
  // Of a truncated bundle, the directory that is found may be that of an archive inside it.
  if (archive.origin < 0 || std::cmp_greater(archive.origin, start))
    fail_as_damaged("its directory is missing or misplaced");
  BundleLayout bundle{.format = BundleFormat::task,
                      .bytes = file,
                      .head = file.first(start),
                      .tail = archive.end,
                      .zip_origin = static_cast<size_t>(archive.origin)};
  for (const ZipFile& each : archive.files) bundle.sections.push_back(section_of(each, depth));
  return bundle;
}

}  // namespace

std::optional<BundleLayout> import_task(Bytes file) {
  const std::optional<size_t> start = first_zip_header(file);
  if (!start) return std::nullopt;
  return read_task(file, *start, 0);
}

}  // namespace shaper
