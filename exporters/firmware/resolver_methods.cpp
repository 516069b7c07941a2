#include "exporters/firmware/resolver_methods.h"

#include <map>

namespace shaper {
namespace {

bool is_capital(char c) { return 'A' <= c && c <= 'Z'; }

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
    const bool is_inside_word = is_capital(before) && is_capital(c);
    if (c != '_') method += is_inside_word ? static_cast<char>(c - 'A' + 'a') : c;
    before = c;
  }
  return method;
}

}  // namespace

std::set<std::string> resolver_methods(const Module& module) {
  std::set<std::string> methods;
  for (const Graph& graph : module.graphs) {
    for (const NodeId node : graph.schedule()) methods.insert("Add" + resolver_method(graph[node]));
  }
  return methods;
}

}  // namespace shaper
