// INT8 and UINT8 with zero points 128 apart hold the same numbers, so an operator that a target has
// for only one of them runs on the other between two QUANTIZEs, which flip the top bit:
//
//     CONV_2D(u8)  ->  QUANTIZE(CONV_2D(QUANTIZE(u8): i8)): u8
//
// The next operator reads what lies before the second one. Of a whole graph, only the QUANTIZEs at
// its inputs and outputs are left.

#include "passes/lower/quantized/byte_types.h"

#include "passes/lower/forms.h"
#include "passes/lower/quantized/derived.h"
#include "passes/lower/quantized/reals.h"
#include "passes/lower/quantized/weights.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::lower {
namespace {

using enum OpCode;
using enum TensorType;

constexpr int most_views_passed = 8;

bool holds_bytes(Tensor x) { return when::has_type(x, {INT8, UINT8}); }
TensorType other_bytes(TensorType type) { return type == INT8 ? UINT8 : INT8; }
int64_t shift_to(TensorType type) { return type == INT8 ? INT8_MIN : -INT8_MIN; }

/// The same bytes under another quantisation, which a RESHAPE takes no notice of.
Tensor relabelled(Patch& patch, Tensor x, const Dims& dims, const Encoding& encoding) {
  const Tensor target = patch.reshape_target(dims);
  return patch.op(RESHAPE, {x, target}, patch.reshape_options(target), encoding);
}

/// The tensor that `x` is made from by flipping its top bit, and by views. May be null.
Tensor flipped_source(Tensor x) {
  for (int views = 0; views < most_views_passed && x.producer().has(Trait::view); ++views)
    x = x.producer().operand(0);
  const Tensor source = x.producer(QUANTIZE)[Role::input];
  const Quantization from(source.value());
  const Quantization to(x.value());
  const bool only_flips = source && source.type() == other_bytes(x.type()) &&
                          from.is_per_tensor() && std::ranges::equal(from.scales(), to.scales()) &&
                          !from.zero_points().empty() &&
                          to.zero_points() == Numbers{from.zero_points()[0] + shift_to(x.type())};
  return only_flips ? source : Tensor{};
}

Bytes with_top_bits_flipped(Patch& patch, Tensor constant) {
  return patch.module().derive({.input = constant.buffer(),
                                .count = constant.buffer().size(),
                                .input_bits = 8,
                                .output_width = 1,
                                .convert = [](Bytes from, size_t, std::span<uint8_t> to) {
                                  for (size_t i = 0; i < to.size(); ++i) to[i] = from[i] ^ 0x80U;
                                }});
}

Tensor flipped(Patch& patch, Tensor x) {
  const Encoding wanted = flipped_encoding(patch, x);
  if (x.is_plain_constant()) {
    return patch.constant(wanted, x.dims(), derived_once(patch, x, "flipped", 0, [&] {
                            return with_top_bits_flipped(patch, x);
                          }));
  }
  if (const Tensor source = flipped_source(x)) {
    const bool is_as_wanted =
        same_contents(source.value().quantization(), wanted.extras.child("quantization"));
    return is_as_wanted ? patch.reshape(source, x.dims())
                        : relabelled(patch, source, x.dims(), wanted);
  }
  if (!x.is_quantized()) x = relabelled(patch, x, x.dims(), uniform(patch, x.type(), 1));
  return patch.op(QUANTIZE, {x}, {}, wanted);
}

/// From the flipped encoding of `like` into its own.
Tensor flipped_back(Patch& patch, Tensor y, Tensor like) {
  if (like.is_quantized()) return patch.op(QUANTIZE, {y}, {}, like);
  return relabelled(patch, patch.op(QUANTIZE, {y}, {}, uniform(patch, like.type(), 1)), y.dims(),
                    like);
}

/// Runs `op` on these operands, with every tensor of the type `from` flipped.
void run_flipped(Patch& patch, Operator op, Tensors operands, TensorType from) {
  const Tensors results = op.results();
  for (Tensor& operand : operands) {
    if (!when::has_type(operand, {from})) continue;
    // Plain integers wrap where quantised ones saturate.
    require(operand.is_quantized() || !op.has(Trait::integral) || op.has(Trait::moves),
            "it computes with bytes that have no scale; CAST them to INT32 first");
    operand = flipped(patch, operand);
  }
  if (op.result().type() != from) return patch.change(op, operands, op.node().options);
  require(std::ranges::all_of(results, [&](Tensor y) { return same_encoding(y, op.result()); }));
  const Tensors made = patch.op(op.code(), operands, op.node().options,
                                flipped_encoding(patch, op.result()), results.size());
  for (size_t index = 0; index < results.size(); ++index)
    patch.replace(results[index], flipped_back(patch, made[index], results[index]));
}

bool has_shapes(Operator op) {
  return !limits::any_tensor([](Tensor each) { return !each.shape(); })(op);
}

/// Kernels for INT8 take no zero point in the weights, so those are centred, not flipped.
void run_layer_signed(Patch& patch, Operator op, bool rounds) {
  const Quantization of_input(op[Role::input].value());
  if (!is_for_runtime(patch) || !lacks_kernel(patch) || op[Role::input].type() != UINT8 ||
      !of_input.is_per_tensor() || op.node().results.size() != 1 || !has_shapes(op))
    return;
  const QuantizedWeights weights(patch, op);
  if (weights.fit_int8() == rounds) return;
  Tensors operands = op.operands();
  operands[1] = weights.as_int8();
  if (const Tensor bias = op[Role::bias])
    operands[op.slot(Role::bias)] = weights.rescaled_bias(bias, of_input.scales()[0]);
  run_flipped(patch, op, operands, UINT8);
}

Tensor plain_cast(Patch& patch, Tensor x, const Encoding& to) {
  return patch.op(CAST, {x}, patch.make(schema::CreateCastOptions, x.type(), *to.type), to);
}

}  // namespace

Encoding flipped_encoding(Patch& patch, Tensor x) {
  const TensorType type = other_bytes(x.type());
  if (!x.is_quantized()) return uniform(patch, type, 1, shift_to(type));
  const Quantization quantization(x.value());
  require(quantization.has_one_scale_and_zero(), "its data has no single scale and zero point");
  return uniform(patch, type, quantization.scales()[0],
                 quantization.zero_points()[0] + shift_to(type));
}

void signed_layer(Patch& patch, Operator op) { run_layer_signed(patch, op, false); }

void rounded_signed_layer(Patch& patch, Operator op) { run_layer_signed(patch, op, true); }

void signed_bytes(Patch& patch, Operator op) {
  const bool is_refused = op.is(QUANTIZE)
                              ? op[Role::input].is_quantized() && when::input_or_result({UINT8})(op)
                              : lacks_kernel(patch) && data_of(op).type() == UINT8;
  if (is_refused && is_for_runtime(patch) && objector(patch).has(op.code(), INT8) && has_shapes(op))
    run_flipped(patch, op, op.operands(), UINT8);
}

void unsigned_bytes(Patch& patch, Operator op) {
  if (is_for_runtime(patch) && data_of(op).type() == INT8 &&
      objector(patch).has(op.code(), UINT8) && has_shapes(op))
    run_flipped(patch, op, op.operands(), INT8);
}

void quantize_in_two_steps(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  const Quantization wanted(op.result().value());
  if (patch.obstacle().kind != Obstacle::Kind::limit || !x.is_float() ||
      !holds_bytes(op.result()) || !wanted.has_one_scale_and_zero())
    return;
  patch.set_operand(op, Role::input,
                    patch.op(QUANTIZE, {x}, {}, flipped_encoding(patch, op.result())));
}

// A CAST reads the integers, whatever their scale. With a scale of 1, so does a DEQUANTIZE.
void cast_from_bytes(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  const Tensor result = op.result();
  if (!is_for_runtime(patch) || !holds_bytes(x) || !has_shapes(op)) return;
  if (result.type() == x.type())
    return patch.replace(result, relabelled(patch, x, x.dims(), result));
  Tensor y = patch.op(DEQUANTIZE, {relabelled(patch, x, x.dims(), uniform(patch, x.type(), 1))});
  // Only an integer wraps into a type that cannot hold it.
  if (holds_bytes(result) || result.type() == UINT32) y = patch.cast(y, INT32);
  patch.replace(result, result.is_float() ? y : plain_cast(patch, y, result));
}

// A CAST truncates a float, and keeps the lowest byte of an integer. A QUANTIZE with a scale of 1
// then has nothing to round or to saturate.
void cast_to_bytes(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  const Tensor result = op.result();
  if (!is_for_runtime(patch) || !holds_bytes(result) || !has_shapes(op)) return;
  Tensor whole = x.type() == INT32 ? x : plain_cast(patch, x, INT32);
  const bool is_signed = result.type() == INT8;
  if (!x.is_float() && x.type() != BOOL) {
    const Tensor half = patch.scalar(-INT8_MIN, INT32);
    if (is_signed) whole = patch.op(ADD, {whole, half}, {}, INT32);
    whole = patch.op(FLOOR_MOD, {whole, patch.scalar(UINT8_MAX + 1, INT32)}, {}, INT32);
    if (is_signed) whole = patch.op(SUB, {whole, half}, {}, INT32);
  }
  const Tensor bytes =
      patch.op(QUANTIZE, {plain_cast(patch, whole, FLOAT32)}, {}, uniform(patch, result.type(), 1));
  patch.replace(result, relabelled(patch, bytes, bytes.dims(), result));
}

void detection_in_float(Patch& patch, Operator op) {
  if (!is_for_runtime(patch) || op.node().custom_name != "TFLite_Detection_PostProcess") return;
  Tensors operands = op.operands();
  for (Tensor& operand : operands) {
    const bool is_flipped =
        holds_bytes(operand) && operand.is_quantized() && flipped_source(operand);
    operand = in_reals(patch, is_flipped ? flipped(patch, operand) : operand);
  }
  if (operands != op.operands()) patch.change(op, operands, op.node().options);
}

}  // namespace shaper::lower
