#include "compiler/firmware.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "exporters/firmware/c_array_exporter.h"
#include "ir/support/file_names.h"
#include "ir/support/output_file.h"

namespace shaper {
namespace {

bool has_any_extension(std::string_view path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::any_of(extensions,
                             [&](std::string_view each) { return has_extension(path, each); });
}

bool names_source_file(std::string_view path) {
  return has_any_extension(path, {".c", ".cc", ".cpp", ".cxx", ".c++"});
}

/// Whether there is nothing of the user's at `path`: no file, an empty one, or one of ours.
bool is_free_for_header(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!exists(path, ignored)) return true;
  if (!is_regular_file(path, ignored)) return false;
  if (file_size(path, ignored) == 0) return true;
  // Version control may have changed the end of the line.
  const std::string_view mark = c_array_banner.substr(0, c_array_banner.find('\n'));
  std::string start(mark.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == mark;
}

/// Vela's output lacks the operator if it leaves everything to the CPU.
bool is_from_vela(const Module& module) {
  return text_of(module.extras.as<schema::tflite::Model>().description()).starts_with("Vela ") ||
         std::ranges::any_of(module.graphs, [](const Graph& graph) {
           return std::ranges::count(graph.nodes(), "ethos-u", &Node::custom_name) > 0;
         });
}

}  // namespace

bool is_for_micro(const std::optional<Target>& target) {
  return target && target->runtime().name() == "micro";
}

bool names_c_array(std::string_view path) {
  return names_source_file(path) || has_any_extension(path, {".h", ".hh", ".hpp", ".hxx", ".h++"});
}

CArrayFiles::CArrayFiles(std::string path, const std::string& input, const Module& module,
                         const std::optional<Target>& target, std::optional<FileFormat> format)
    : path_(std::move(path)) {
  if (names_source_file(path_)) header_ = path_.substr(0, path_.rfind('.')) + ".h";
  check_format(target, format);
  check_overwrites(input);
  if (target->is_delegate() && !is_from_vela(module)) {
    fail(
        "Vela has not compiled it, so as a C array it would never use the NPU\n"
        "  hint: write a .tflite file with --target ethos-u, compile that with vela, and write the "
        "array from Vela's output\n"
        "  hint: to run it on the CPU alone, give --target micro");
  }
}

void CArrayFiles::check_format(const std::optional<Target>& target,
                               std::optional<FileFormat> format) const {
  if (!is_for_micro(target) || format == FileFormat::circle) {
    fail<BadRequest>(
        "{} is named as a C array, which needs --target micro or ethos-u, and holds TFLite\n"
        "  hint: name a binary file .tflite or .circle",
        quote(path_));
  }
  if (has_extension(path_, ".c")) {
    fail<BadRequest>("{} is named as C, but TFLite Micro needs C++\n  hint: name it .cc or .cpp",
                     quote(path_));
  }
}

void CArrayFiles::check_overwrites(const std::string& input) const {
  const std::filesystem::path read = input == "-" ? "/dev/stdin" : input;
  for (const std::string& written : {path_, header_.value_or(path_)}) {
    if (std::error_code ignored; equivalent(read, written, ignored))
      fail<BadRequest>("the C array would overwrite its own model, {}", quote(written));
  }
  if (header_ && !is_free_for_header(*header_)) {
    fail<BadRequest>(
        "the header of {} would overwrite {}, which circle-shaper did not write\n"
        "  hint: remove that file, or give the output another name",
        quote(path_), quote(*header_));
  }
}

void CArrayFiles::write(const Module& module, const ArenaSizes& arena,
                        const std::function<void(Sink&)>& write_model) const {
  const CArrayExporter exporter(module, path_, arena, write_model);
  OutputFile file(path_);
  std::optional<OutputFile> header;
  if (header_) exporter.write_header(header.emplace(*header_));
  header ? exporter.write_source(file) : exporter.write_whole_header(file);
  module.source->check_unchanged();
  header ? file.commit_with(*header) : file.commit();
}

}  // namespace shaper
