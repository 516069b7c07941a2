#include "importers/foreign_files.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

using namespace std::string_view_literals;

struct Magic {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr auto utf16 = "it seems to be UTF-16 text\n  hint: save a text model as UTF-8"sv;

constexpr auto magics = std::to_array<Magic>({
    {0, "version https://git-lfs",
     "it is a Git LFS pointer\n  hint: run 'git lfs pull' to get the model itself"},
    {0, "\x1f\x8b", "it seems to be compressed with gzip\n  hint: unpack it first"},
    {257, "ustar", "it seems to be a tar archive\n  hint: unpack the model from it"},
    {0, "\x89HDF", "it seems to be an HDF5 (Keras) file\n  hint: convert it to TFLite first"},
    {0, "GGUF", "it seems to be a GGUF model"},
    {0, "\177ELF", "it seems to be a program"},
    {0, "\xff\xfe", utf16},
    {0, "\xfe\xff", utf16},
    {4, "ET", "it seems to be an ExecuTorch program"},
    {4, "ORTM", "it seems to be an ONNX Runtime model"},
    {4, "TFL", "it is in an obsolete version of the TFLite format"},
    {8, "{\"", "it seems to be a safetensors file"},
    {0, "<",
     "it seems to be HTML or XML\n  hint: a download may have saved a web page in its place"},
    {0, "{", "it seems to be JSON"},
});

/// An ONNX model opens with its `ir_version` as field 1, and then a field from 2 to 8.
bool seems_onnx(std::string_view contents) {
  return contents.size() > 3 && contents[0] == '\x08' && contents[1] > 0 && contents[1] < 0x20 &&
         "\x12\x1a\x22\x28\x32\x3a\x42"sv.find(contents[2]) != std::string_view::npos;
}

bool seems_text(std::string_view contents) {
  return std::ranges::all_of(contents.substr(0, 256),
                             [](unsigned char c) { return c >= ' ' || std::isspace(c) != 0; });
}

}  // namespace

std::string describe_foreign_file(std::string_view contents) {
  if (contents.empty()) return "the file is empty";
  for (const auto& [offset, bytes, description] : magics) {
    if (contents.substr(std::min(offset, contents.size())).starts_with(bytes)) {
      return std::string(description);
    }
  }
  if (seems_onnx(contents)) {
    return "it seems to be an ONNX model, or another protobuf\n  hint: convert it to Circle or "
           "TFLite first";
  }
  if (seems_text(contents)) return "it is text, but a text model starts with 'model' or 'graph'";
  if (contents.size() < 8)
    return fmt::format("it is truncated, at {}", counted(contents.size(), "byte"));
  return fmt::format("its identifier is {}, not 'CIR0' or 'TFL3'", quote(contents.substr(4, 4)));
}

}  // namespace shaper
