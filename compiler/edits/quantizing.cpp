// Quantising a Model.

#include "compiler/requests.h"
#include "compiler/session.h"
#include "ir/tensor/quantization.h"
#include "passes/quantize/quantize.h"

namespace shaper {
namespace {

/// Scales and zero points count too.
uint64_t constant_bytes(const Module& module) {
  std::set<BufferId> seen;
  uint64_t bytes = 0;
  for (const Graph& graph : module.graphs) {
    for (const Value& value : graph.values()) {
      if (module.data(value.buffer).empty() || !seen.insert(value.buffer).second) continue;
      bytes += module.data(value.buffer).size() + Quantization(value).scale_bytes();
    }
  }
  return bytes;
}

std::string count_types(const std::vector<QuantizedWeights>& all) {
  std::map<std::string_view, size_t> layers;
  for (const QuantizedWeights& each : all) layers[name_of(each.type)] += each.layers;
  std::vector<std::string> counts;
  for (const auto& [type, count] : layers | std::views::reverse)
    counts.push_back(fmt::format(
        "{} in {}", counts.empty() ? counted(count, "layer") : std::to_string(count), type));
  return counts.empty() ? "no layer has weights that can be quantised"
                        : fmt::to_string(fmt::join(counts, ", "));
}

}  // namespace

std::vector<std::string> Model::Session::quantize(const Quantizing& how) {
  const quantize::Request request = quantize_request_of(how);
  const Target where = target_for(how.output_format);
  for (const quantize::Request::Exception& each : request.exceptions) {
    if (quantize::names_a_layer(*module_, each.glob)) continue;
    fail<BadRequest>(
        "--quantize_skip: no operator's result or weights are named {}{}",
        quote_shortened(each.glob),
        each.glob.find(':') == std::string::npos
            ? ""
            : fmt::format("\n  hint: the modes are {}", fmt::join(precision_names, ", ")));
  }
  const uint64_t before = constant_bytes(*module_);
  quantize::Outcome outcome;
  transform([&](Module& module, Inference& inference) {
    Editor editor(module, inference, where);
    outcome = quantize::run(editor, request, listener_);
  });
  rewritten_for = where.format();
  quantized = std::move(outcome.weights);

  std::vector<std::string> lines{
      fmt::format("{}: constants {} -> {}; {}", how.mode, spell_bytes(before),
                  spell_bytes(constant_bytes(*module_)), count_types(quantized))};
  for (const auto& [reason, kinds] : outcome.float_operators) {
    std::vector<std::string> left;
    for (const auto& [kind, count] : kinds) left.push_back(fmt::format("{} {}", kind, count));
    lines.push_back(fmt::format("left in FLOAT32, as {}: {}", reason, fmt::join(left, ", ")));
  }
  return lines;
}

std::vector<std::string> Model::quantize(const Quantizing& how) {
  Pipeline pipeline;
  pipeline.quantize = how;
  return compile(pipeline).quantized;
}

}  // namespace shaper
