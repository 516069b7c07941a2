#include "exporters/c_array_exporter.h"

#include <filesystem>
#include <map>
#include <set>

#include "ir/support/diagnostics.h"
#include "ir/support/file_names.h"

namespace shaper {
namespace {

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
  void copy(const Source& source, Bytes data) override {
    source.read_in_pieces(data, [&](Bytes piece) {
      write(piece);
      return true;
    });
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

/// What follows `Add` in the name of MicroMutableOpResolver's method for an operator.
std::string resolver_method(const Node& node) {
  static const std::map<std::string_view, std::string_view> irregular{
      {"BATCH_MATMUL", "BatchMatMul"},
      {"CUMSUM", "CumSum"},
      {"PADV2", "PadV2"},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"}};
  static const std::map<std::string_view, std::string_view> custom{
      {"CIRCULAR_BUFFER", "CircularBuffer"},
      {"SignalDelay", "Delay"},
      {"SignalEnergy", "Energy"},
      {"SignalFftAutoScale", "FftAutoScale"},
      {"SignalFilterBank", "FilterBank"},
      {"SignalFilterBankLog", "FilterBankLog"},
      {"SignalFilterBankSpectralSubtraction", "FilterBankSpectralSubtraction"},
      {"SignalFilterBankSquareRoot", "FilterBankSquareRoot"},
      {"SignalFramer", "Framer"},
      {"SignalIrfft", "Irfft"},
      {"SignalOverlapAdd", "OverlapAdd"},
      {"SignalPCAN", "PCAN"},
      {"SignalRfft", "Rfft"},
      {"SignalStacker", "Stacker"},
      {"SignalWindow", "Window"},
      {"TFLM_DECODE", "Decode"},
      {"TFLite_Detection_PostProcess", "DetectionPostprocess"},
      {"ethos-u", "EthosU"}};
  if (node.code == OpCode::CUSTOM) {
    const auto known = custom.find(node.custom_name);
    if (known == custom.end()) fail("TFLite Micro has no operator {}", quote(node.custom_name));
    return std::string(known->second);
  }
  const std::string_view name = info(node.code).name;
  if (const auto known = irregular.find(name); known != irregular.end())
    return std::string(known->second);
  std::string method;
  char before = '_';
  for (const char c : name) {
    const bool is_inside_word = is_ascii_letter(before) && is_ascii_letter(c);
    if (c != '_') method += is_inside_word ? static_cast<char>(c - 'A' + 'a') : c;
    before = c;
  }
  return method;
}

}  // namespace

bool names_c_array(std::string_view path) {
  return has_extension(path, ".cc") || has_extension(path, ".h");
}

void export_c_array(const Module& module, const std::string& path, Sink& file,
                    const std::function<void(Sink&)>& write_model) {
  std::set<std::string> methods;
  for (const Graph& graph : module.graphs) {
    for (const NodeId node : graph.schedule()) methods.insert(resolver_method(graph[node]));
  }
  const std::string name = identifier_for(path);
  const bool is_header = has_extension(path, ".h");
  const std::string_view linkage = is_header ? "inline" : "extern";
  const auto write = [&](std::string_view text) { file.write(bytes_of(text)); };

  write("// A model for TFLite Micro, written by circle-shaper.\n\n");
  if (is_header) write("#pragma once\n\n");
  write("#include \"tensorflow/lite/micro/micro_mutable_op_resolver.h\"\n\n");
  write(fmt::format("alignas(16) {} const unsigned char {}_data[] = {{", linkage, name));
  ArrayElements elements(file);
  write_model(elements);
  const uint64_t size = elements.finish();
  write(fmt::format("\n}};\n{} const unsigned int {}_size = {};\n\n", linkage, name, size));

  write(fmt::format("using {}_op_resolver = tflite::MicroMutableOpResolver<{}>;\n\n", name,
                    std::max<size_t>(methods.size(), 1)));
  write(fmt::format("{0}TfLiteStatus {1}_add_ops({1}_op_resolver& resolver) {{\n",
                    is_header ? "inline " : "", name));
  for (const std::string& method : methods)
    write(fmt::format("  TF_LITE_ENSURE_STATUS(resolver.Add{}());\n", method));
  write("  return kTfLiteOk;\n}\n");
}

}  // namespace shaper
