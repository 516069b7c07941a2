#include "passes/interface/conversions.h"

#include "ir/lookup.h"
#include "ir/tensor/quantization.h"

namespace shaper {
namespace {

using enum TensorType;

constexpr std::array edge_types{FLOAT32, INT8, UINT8, INT16};

bool is_edge_conversion(Operator op) {
  return (op.is(OpCode::QUANTIZE) || op.is(OpCode::DEQUANTIZE)) && encoding_of(op.operand(0)) &&
         encoding_of(op.result());
}

}  // namespace

std::optional<EdgeEncoding> encoding_of(Tensor tensor) {
  if (tensor.is_float()) return EdgeEncoding{};
  const Quantization quantization(tensor.value());
  if (std::ranges::count(edge_types, tensor.type()) == 0 || !quantization.has_one_scale_and_zero())
    return std::nullopt;
  return EdgeEncoding{tensor.type(), quantization.scales()[0], quantization.zero_points()[0]};
}

Tensors inward_of(const Module& module, Tensor tensor, Side side) {
  if (side == Side::outputs) {
    const Operator op = tensor.producer();
    if (!is_edge_conversion(op)) return {};
    const Value& source = op.operand(0).value();
    if (!source.producer || source.is_output()) return {};
    return {op.operand(0)};
  }
  Tensors results;
  for (const Use use : tensor.value().uses) {
    const Operator op(module, {tensor.ref().graph, use.node});
    if (!is_edge_conversion(op) || op.result().value().is_output()) return {};
    results.push_back(op.result());
    if (!same_encoding(results.front(), results.back())) return {};
  }
  return results;
}

Tensor add_encoded(Patch& patch, Tensor port, const EdgeEncoding& encoding) {
  return patch.add(Value{
      .name = port.value().name,
      .stored = port.value().stored,
      .extras =
          encoding.type == FLOAT32 || is_index_type(encoding.type)
              ? Record{}
              : Quantization::make(patch.module().storage, {encoding.scale}, {encoding.zero_point}),
      .stored_type = encoding.type,
      .fact = {.shape = port.shape(), .type = encoding.type, .visited = true}});
}

Tensor add_conversion(Patch& patch, Tensor from, Tensor port, const EdgeEncoding& to) {
  const Tensor result = add_encoded(patch, port, to);
  Node node{.code = to.type == FLOAT32 ? OpCode::DEQUANTIZE : OpCode::QUANTIZE,
            .operands = {from.id()},
            .results = {result.id()}};
  if (is_index_type(to.type)) {
    node.code = OpCode::CAST;
    node.options = patch.make(schema::CreateCastOptions, from.type(), to.type);
  }
  patch.add(std::move(node));
  return result;
}

Tensor convert(Patch& patch, Tensor from, const EdgeEncoding& to) {
  if (encoding_of(from) == to) return from;
  // Runtimes have no kernel between these two.
  if (std::ranges::is_permutation(std::array{from.type(), to.type}, std::array{UINT8, INT16}))
    from = add_conversion(patch, from, from, {});
  return add_conversion(patch, from, from, to);
}

std::string name_port(const Module& module, Tensor port, Side side) {
  return fmt::format("{}{} {}", locate(module, port.ref().graph), noun_for(side),
                     describe_port(module, port.ref()));
}

std::string describe_encoding(const Module& module, Tensor port, Side side) {
  const auto [type, scale, zero_point] = encoding_of(port).value_or(EdgeEncoding{});
  const std::string start = name_port(module, port, side) + ": " + to_string(port.value().fact);
  return type == FLOAT32 ? start
                         : fmt::format("{}, scale {}, zero point {}", start, scale, zero_point);
}

}  // namespace shaper
