#include "exporters/firmware/c_array_exporter.h"

#include <filesystem>

#include "exporters/firmware/c_constants.h"
#include "exporters/firmware/resolver_methods.h"

namespace shaper {
namespace {

constexpr std::string_view resolver_include =
    "#include \"tensorflow/lite/micro/micro_mutable_op_resolver.h\"\n\n";

/// Writes what it is given as the elements of an array.
class ArrayElements final : public Sink {
 public:
  explicit ArrayElements(Sink& file) : file_(file) {}

  void write(Bytes bytes) override {
    constexpr std::string_view digits = "0123456789abcdef";
    constexpr size_t per_line = 16;
    for (const uint8_t byte : bytes) {
      if (count_++ % per_line == 0) start_line();
      line_ += {' ', '0', 'x', digits[byte / 16U], digits[byte % 16U], ','};
    }
  }
  /// Returns how many there were.
  uint64_t finish() {
    start_line();
    return count_;
  }

 private:
  void start_line() {
    file_.write(bytes_of(std::string_view(line_)));
    line_ = "\n   ";
  }

  Sink& file_;
  std::string line_;
  uint64_t count_ = 0;
};

bool is_ascii_letter(char c) { return ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z'); }
bool is_ascii_digit(char c) { return '0' <= c && c <= '9'; }

/// Every use adds a suffix, so it cannot be a keyword. It has no reserved double underscore.
std::string identifier_for(const std::string& path) {
  std::string name;
  for (const char c : std::filesystem::path(path).stem().string()) {
    if (is_ascii_letter(c) || is_ascii_digit(c)) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.empty() || is_ascii_digit(name[0])) name.insert(0, "model_");
  if (name.back() == '_') name.pop_back();
  return name;
}

std::string header_start() {
  return fmt::format("{}\n#pragma once\n\n{}\n{}", c_array_banner, c_constants_includes,
                     resolver_include);
}

void write_text(Sink& file, std::string_view text) { file.write(bytes_of(text)); }

}  // namespace

CArrayExporter::CArrayExporter(const Module& module, const std::string& path, ArenaSizes arena,
                               std::function<void(Sink&)> write_model)
    : module_(module),
      name_(identifier_for(path)),
      methods_(resolver_methods(module)),
      arena_(std::move(arena)),
      write_model_(std::move(write_model)) {}

void CArrayExporter::write_whole_header(Sink& file) const {
  write_text(file, header_start() + resolver_type());
  write_definitions(file, true);
  write_text(file, c_constants(module_, name_, arena_));
}

void CArrayExporter::write_header(Sink& file) const {
  write_text(file, header_start() + resolver_type() + declarations() +
                       c_constants(module_, name_, arena_));
}

// It repeats the declarations, and so compiles wherever its header is put.
void CArrayExporter::write_source(Sink& file) const {
  write_text(file, fmt::format("{}\n{}{}{}\n", c_array_banner, resolver_include, resolver_type(),
                               declarations()));
  write_definitions(file, false);
}

std::string CArrayExporter::resolver_type() const {
  return fmt::format("using {}_op_resolver = tflite::MicroMutableOpResolver<{}>;\n\n", name_,
                     std::max<size_t>(methods_.size(), 1));
}

std::string CArrayExporter::declarations() const {
  return fmt::format(
      "alignas(16) extern const unsigned char {0}_data[];\n"
      "extern const unsigned int {0}_size;\n"
      "TfLiteStatus {0}_add_ops({0}_op_resolver& resolver);\n",
      name_);
}

void CArrayExporter::write_definitions(Sink& file, bool is_inline) const {
  const std::string_view linkage = is_inline ? "inline" : "extern";
  write_text(file,
             fmt::format("alignas(16) {} const unsigned char {}_data[] = {{", linkage, name_));
  ArrayElements elements(file);
  write_model_(elements);
  const uint64_t size = elements.finish();
  std::string text =
      fmt::format("\n}};\n{} const unsigned int {}_size = {};\n\n", linkage, name_, size);
  text += fmt::format("{0}TfLiteStatus {1}_add_ops({1}_op_resolver&{2}) {{\n",
                      is_inline ? "inline " : "", name_, methods_.empty() ? "" : " resolver");
  for (const std::string& method : methods_)
    text += fmt::format("  TF_LITE_ENSURE_STATUS(resolver.{}());\n", method);
  write_text(file, text + "  return kTfLiteOk;\n}\n");
}

}  // namespace shaper
