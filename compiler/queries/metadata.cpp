// What a Model tells of its metadata and attached files.

#include "compiler/queries/metadata.h"

#include <filesystem>

#include "compiler/session.h"
#include "exporters/reports/json_report.h"
#include "ir/support/zip.h"

namespace shaper {
namespace {

/// A name from a model may lead nowhere else.
std::filesystem::path path_within(const std::string& folder, const std::string& name) {
  const std::filesystem::path relative(name);
  if (!is_plain_text(name) || relative.is_absolute() || !relative.has_filename() ||
      std::ranges::any_of(relative, [](const auto& step) { return step == ".." || step == "."; }))
    fail("the attached file {} has a name that is no path within a folder", quote_shortened(name));
  return folder / relative;
}

void require_replaceable(const std::filesystem::path& path, std::string_view contents) {
  std::error_code ignored;
  if (!exists(symlink_status(path, ignored))) return;
  if (is_regular_file(path, ignored) && as_text(Source::open(path)->bytes()) == contents) return;
  fail<BadRequest>(
      "an attached file would overwrite {}\n  hint: remove that, or take another folder",
      quote(path.string()));
}

}  // namespace

MetadataFindings metadata_findings(const Module& module) {
  MetadataFindings found;
  if (const std::optional<ZipArchive> archive = read_appended_zip(module.trailer.bytes)) {
    for (const ZipFile& file : archive->files)
      found.files.emplace_back(file.name, file.records.unpacked_size);
  }
  try {
    const Description description = Description::read(module).value_or(Description{});
    found.detector = description.custom_options(module, detector_entry);
    found.segmenter = description.custom_options(module, segmenter_entry);
    found.model = description.model;
  } catch (const Fault&) {
    found.problem = "it is damaged, or of a later version";
  }
  return found;
}

std::string Model::metadata() {
  return session_->guard([&] { return json_of_metadata(metadata_findings(session_->module())); });
}

std::map<std::string, std::string> Model::attached_files() {
  return session_->guard([&] {
    std::map<std::string, std::string> files;
    for (const ZipFile& file :
         read_appended_zip(session_->module().trailer.bytes).value_or(ZipArchive{}).files) {
      if (!file.name.ends_with('/')) files.emplace(file.name, file.contents());
    }
    return files;
  });
}

std::vector<std::string> Model::extract_files(const std::string& folder) {
  const std::map<std::string, std::string> files = attached_files();
  return session_->guard([&] {
    for (const auto& [name, contents] : files)
      require_replaceable(path_within(folder, name), contents);
    std::vector<std::string> paths;
    for (const auto& [name, contents] : files) {
      const std::filesystem::path path = path_within(folder, name);
      std::error_code ignored;  // Writing the file fails then, and says why.
      create_directories(path.parent_path(), ignored);
      write_file(paths.emplace_back(path), contents);
    }
    return paths;
  });
}

}  // namespace shaper
