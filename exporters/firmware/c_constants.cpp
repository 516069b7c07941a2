#include "exporters/firmware/c_constants.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "exporters/written_shape.h"
#include "ir/tensor/quantization.h"

namespace shaper {
namespace {

/// Printable ASCII on one line, whatever the text. A `?` could start a trigraph.
std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    const bool is_plain = ' ' <= c && c <= '~' && c != '"' && c != '\\' && c != '?';
    literal += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<uint8_t>(c));
  }
  return literal + '"';
}

/// The shortest literal that gives the same bits.
std::string c_float(float number) {
  if (std::isnan(number)) return "std::numeric_limits<float>::quiet_NaN()";
  if (std::isinf(number))
    return fmt::format("{}std::numeric_limits<float>::infinity()", number < 0 ? "-" : "");
  const std::string digits = fmt::format("{}", number);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

std::string_view c_type(TensorType type) {
  using enum TensorType;
  static const std::map<TensorType, std::string_view> names{{FLOAT32, "Float32"},
                                                            {FLOAT16, "Float16"},
                                                            {FLOAT64, "Float64"},
                                                            {BFLOAT16, "BFloat16"},
                                                            {INT4, "Int4"},
                                                            {INT8, "Int8"},
                                                            {INT16, "Int16"},
                                                            {INT32, "Int32"},
                                                            {INT64, "Int64"},
                                                            {UINT8, "UInt8"},
                                                            {UINT16, "UInt16"},
                                                            {UINT32, "UInt32"},
                                                            {UINT64, "UInt64"},
                                                            {BOOL, "Bool"},
                                                            {RESOURCE, "Resource"},
                                                            {COMPLEX64, "Complex64"},
                                                            {COMPLEX128, "Complex128"}};
  const auto known = names.find(type);
  if (known == names.end()) fail("TFLite Micro takes no input or output of {}", name_of(type));
  return known->second;
}

std::string arena_constants(std::string_view prefix, const ArenaSizes& arena) {
  if (!arena.bytes)
    return fmt::format("\n// The arena's size is unknown: {}\n", c_string(arena.why_unknown));
  const ArenaBytes& bytes = *arena.bytes;
  return fmt::format(R"(
// The whole arena, for each build of TFLite Micro. The last also covers Helium and Arm Compiler.
inline constexpr std::size_t {0}_arena_size_host64 = {1};
inline constexpr std::size_t {0}_arena_size_arm32 = {2};
inline constexpr std::size_t {0}_arena_size_cmsis_nn = {3};
inline constexpr std::size_t {0}_arena_size_cmsis_nn_any = {4};
// For this build. The library may have CMSIS-NN although the firmware does not define CMSIS_NN.
#if defined(__arm__) && (defined(__ARM_FEATURE_MVE) || defined(__ARMCC_VERSION))
inline constexpr std::size_t {0}_arena_size = {5};
#elif defined(__arm__) && defined(CMSIS_NN)
inline constexpr std::size_t {0}_arena_size = {3};
#elif defined(__arm__)
inline constexpr std::size_t {0}_arena_size = {6};
#elif UINTPTR_MAX > 0xffffffffu && !defined(CMSIS_NN)
inline constexpr std::size_t {0}_arena_size = {1};
#endif
)",
                     prefix, bytes.host64, bytes.arm32, bytes.cmsis_nn, bytes.cmsis_nn_any,
                     std::max(bytes.arm32, bytes.cmsis_nn_any),
                     std::max(bytes.arm32, bytes.cmsis_nn));
}

size_t count_resource_variables(const Module& module) {
  std::set<std::pair<std::string_view, std::string_view>> names;
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes()) {
      if (node.code != OpCode::VAR_HANDLE) continue;
      const auto& options = node.options.as<schema::VarHandleOptions>();
      names.emplace(text_of(options.container()), text_of(options.shared_name()));
    }
  }
  return names.size();
}

/// The inputs and outputs of the first subgraph, in the interpreter's order.
class PortConstants {
 public:
  PortConstants(const Module& module, std::string_view prefix)
      : graph_(module[GraphId(0)]), prefix_(prefix) {
    const auto signature = std::ranges::find(module.signatures, GraphId(0), &Signature::graph);
    if (signature != module.signatures.end()) signature_ = *signature;
  }

  [[nodiscard]] std::string all() const {
    return type() + list("inputs", graph_.inputs(), signature_.inputs) +
           list("outputs", graph_.outputs(), signature_.outputs);
  }

 private:
  [[nodiscard]] std::vector<int32_t> sizes_of(ValueId port) const {
    const auto fields = written_shape(graph_, graph_[port], Placeholders::keep);
    return fields ? std::vector(fields->sizes.begin(), fields->sizes.end())
                  : std::vector<int32_t>{};
  }

  [[nodiscard]] std::string type() const {
    size_t rank = 1;
    for (const auto* ports : {&graph_.inputs(), &graph_.outputs()}) {
      for (const ValueId port : *ports) rank = std::max(rank, sizes_of(port).size());
    }
    return fmt::format(R"(
// An element stands for scale * (element - zero_point). Both are 0 where there is no single scale.
struct {}_tensor {{
  const char* name;
  TfLiteType type;
  int rank;
  int shape[{}];
  std::size_t elements;
  float scale;
  std::int32_t zero_point;
}};
)",
                       prefix_, rank);
  }

  [[nodiscard]] std::string list(std::string_view side, const std::vector<ValueId>& ports,
                                 const std::vector<Signature::Port>& named) const {
    std::map<ValueId, std::string_view> names;
    for (const auto& [name, value] : named) names.emplace(value, name);
    std::string rows;
    for (const ValueId port : ports)
      rows += row(port, names.emplace(port, graph_[port].name).first->second);
    return fmt::format("inline constexpr std::array<{0}_tensor, {1}> {0}_{2}{3};\n", prefix_,
                       ports.size(), side, ports.empty() ? "{}" : "{{\n" + rows + "}}");
  }

  [[nodiscard]] std::string row(ValueId port, std::string_view name) const {
    const std::vector<int32_t> sizes = sizes_of(port);
    uint64_t elements = 1;
    for (const int32_t size : sizes) elements *= static_cast<uint64_t>(size);
    const Quantization quantization(graph_[port]);
    const std::vector<int64_t> zero_points = quantization.zero_points();
    const bool has_one_scale = quantization.has_one_scale_and_zero();
    return fmt::format("    {{{}, kTfLite{}, {}, {{{}}}, {}, {}, {}}},\n", c_string(name),
                       c_type(known_type(graph_[port])), sizes.size(), fmt::join(sizes, ", "),
                       elements, c_float(has_one_scale ? quantization.scales()[0] : 0),
                       has_one_scale ? static_cast<int32_t>(zero_points[0]) : 0);
  }

  const Graph& graph_;
  std::string_view prefix_;
  Signature signature_;
};

}  // namespace

std::string c_constants(const Module& module, std::string_view prefix, const ArenaSizes& arena) {
  return arena_constants(prefix, arena) +
         fmt::format(
             "\n// For tflite::MicroResourceVariables::Create.\n"
             "inline constexpr int {}_resource_variable_count = {};\n",
             prefix, count_resource_variables(module)) +
         PortConstants(module, prefix).all();
}

}  // namespace shaper
