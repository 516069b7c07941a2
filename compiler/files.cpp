#include "compiler/files.h"

#include <filesystem>

#include "importers/binary_importer.h"
#include "importers/bundles/bundle_importer.h"
#include "importers/text/text_importer.h"
#include "ir/support/file_names.h"
#include "ir/support/file_watch.h"
#include "ir/support/output_file.h"

namespace shaper {
namespace {

/// Null for what is no file, or cannot be read.
std::unique_ptr<Source> existing_file(const std::string& path) {
  if (std::error_code ignored; path == "-" || !std::filesystem::is_regular_file(path, ignored))
    return nullptr;
  try {
    return Source::open(path);
  } catch (const Fault&) {
    return nullptr;
  }
}

bool is_bundle_file(Bytes file) {
  try {
    return import_bundle(file).has_value();
  } catch (const Fault&) {
    return true;
  }
}

}  // namespace

std::optional<FileFormat> format_for(const std::string& path, std::optional<FileFormat> asked) {
  if (asked) return asked;
  if (has_extension(path, ".circle")) return FileFormat::circle;
  if (has_extension(path, ".tflite")) return FileFormat::tflite;
  return has_extension(path, ".txt") ? std::optional(FileFormat::text) : std::nullopt;
}

std::optional<FileFormat> output_format_of(const Rewrites& rewrites) {
  return format_for(rewrites.output_path, rewrites.output_format);
}

FileFormat file_format_of(Format format) {
  return format == Format::circle ? FileFormat::circle : FileFormat::tflite;
}

Format binary_format_of(std::optional<FileFormat> asked, Format otherwise) {
  if (asked == FileFormat::circle) return Format::circle;
  return asked == FileFormat::tflite ? Format::tflite : otherwise;
}

std::optional<BundleFormat> bundle_format_for(std::string_view path) {
  for (const BundleFormat format : {BundleFormat::litertlm, BundleFormat::task}) {
    if (has_extension(path, extension_of(format))) return format;
  }
  return std::nullopt;
}

ReportKind report_kind_for(std::string_view path) {
  if (path == "-" || has_extension(path, ".txt")) return ReportKind::summary;
  if (has_extension(path, ".html") || has_extension(path, ".htm")) return ReportKind::html;
  const bool is_drawing = has_extension(path, ".dot") || has_extension(path, ".gv");
  return is_drawing ? ReportKind::dot : ReportKind::json;
}

bool holds_bundle(const std::string& path) {
  const auto file = existing_file(path);
  return file && is_bundle_file(file->bytes());
}

bool holds_model(const std::string& path) {
  const auto file = existing_file(path);
  if (!file) return false;
  // By its name too, as a model that this build cannot read is no less of a loss.
  if (has_extension(path, ".circle") || has_extension(path, ".tflite") || bundle_format_for(path))
    return true;
  const Bytes bytes = file->bytes();
  return binary_format(bytes) || is_text_model(as_text(bytes)) || is_bundle_file(bytes);
}

void write_file(const std::string& path, std::string_view contents) {
  try {
    OutputFile file(path);
    file.write(contents);
    file.commit();
  } catch (const Fault& fault) {
    throw Error(fault.what());
  }
}

void exit_if_input_is_cut_short(int status) { FileWatch::exit_on_faults(status); }

}  // namespace shaper
