#include "passes/metadata/attached_files.h"

#include "ir/support/zip_writer.h"

namespace shaper {

std::optional<std::string> read_attached_file(const Module& module, std::string_view name) {
  const std::optional<ZipArchive> archive = read_appended_zip(module.trailer.bytes);
  const ZipFile* file = archive ? archive->find(name) : nullptr;
  return file == nullptr ? std::nullopt : std::optional(file->contents());
}

void attach_file(Module& module, std::string_view name, std::string_view contents) {
  Trailer& trailer = module.trailer;
  const ZipArchive old =
      read_appended_zip(trailer.bytes).value_or(ZipArchive{.start = trailer.bytes.size()});
  // Offsets count from the start of the file, as MediaPipe's writer has them. Export moves them
  // from any place but 0.
  trailer.file_offset = 1;
  Draft draft;
  draft.write(trailer.bytes.first(old.start));
  ZipWriter writer(draft, -static_cast<int64_t>(trailer.file_offset));
  size_t index = old.files.size();
  for (const auto& [other, data, records] : old.files) {
    if (other == name) {
      index = records.index;
      continue;
    }
    writer.begin_file(records, {.checksum = records.checksum,
                                .unpacked_size = records.unpacked_size,
                                .size = data.size()});
    draft.write(data);
  }
  writer.add_file(name, bytes_of(contents), index);
  writer.finish(old.end);
  StringSink archive;
  draft.write_to(archive);
  trailer.bytes = module.storage.keep(bytes_of(archive.contents));
}

}  // namespace shaper
