// A .task file keeps the records of its zip archive, with new sizes, offsets and checksums.

#include "exporters/bundles/bundle_exporter.h"
#include "ir/support/diagnostics.h"
#include "ir/support/zip_writer.h"

namespace shaper {
namespace {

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
  ZipWriter writer(archive, static_cast<int64_t>(bundle.zip_origin));
  for (const BundleSection& section : bundle.sections) {
    const Draft* draft = contents.contains(&section) ? &contents.at(&section) : nullptr;
    // Readers tell the format by the first header, which therefore stays where it is.
    const bool is_first = &section == bundle.sections.data();
    writer.begin_file(std::get<ZipRecords>(section.record), zip_contents(section, source, draft),
                      is_first ? 1 : kept_alignment(bundle.offset_of(section.data)));
    draft == nullptr ? archive.copy(source, section.data) : draft->write_to(archive);
  }
  writer.finish(bundle.tail);
  archive.write_to(sink);
}

}  // namespace shaper
