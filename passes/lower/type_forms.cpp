// Running an operator in another type, where that changes no element.

#include <set>

#include "ir/tensor/quantization.h"
#include "passes/analysis/integer_bounds.h"
#include "passes/edit/index_types.h"
#include "passes/evaluate/evaluator.h"
#include "passes/lower/forms.h"
#include "passes/lower/quantized/byte_types.h"

namespace shaper::lower {
namespace {

using enum OpCode;
using enum TensorType;

constexpr size_t most_operators_bounded = 64;
constexpr Range int32_values{.min = -max_size - 1, .max = max_size};
constexpr Range whole_floats{.min = -(1 << 24), .max = 1 << 24};

void bound_sources(IntegerBounds& bounds, Tensor x, std::set<size_t>& seen) {
  const Operator op = x.producer();
  if (!op || !is_index_type(x.type()) || seen.size() >= most_operators_bounded ||
      !seen.insert(op.ref().node.index()).second)
    return;
  for (const Tensor operand : op.operands()) bound_sources(bounds, operand, seen);
  bounds.add(op);
}

/// Whether it holds integers that are known to lie within these values.
bool lies_within(Tensor x, Range values) {
  if (x.is_quantized() || !integer_range(x.type())) return false;
  IntegerBounds bounds;
  std::set<size_t> seen;
  bound_sources(bounds, x, seen);
  return values.contains(bounds.of(x));
}

bool is_int64(Tensor x) { return x && x.type() == INT64; }

/// Whether the operator fails on a number there that INT32 does not hold.
bool is_size_or_index(Operator op, Role role) {
  using enum Role;
  if (role == indices) return op.is(GATHER) || op.is(GATHER_ND);
  return role == paddings || role == multiples || role == target || role == output_shape ||
         role == axis || role == axes || role == sizes || op.is(SLICE);
}

/// The operands whose elements `op` moves, if the target lacks it for their type. None for a
/// delegate, which would gain one operator at the price of two conversions.
Tensors moved_operands(const Patch& patch, Operator op) {
  if (objector(patch).is_delegate() || objector(patch).has(op.code(), op.result().type()) ||
      !op.has(Trait::moves) || op.node().results.size() != 1)
    return {};
  Tensors moved;
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    if (op.operand(slot) && is_moved(op, slot)) moved.push_back(op.operand(slot));
  }
  const auto is_alike = [&](Tensor x) { return same_encoding(x, op.result()); };
  return std::ranges::all_of(moved, is_alike) ? moved : Tensors{};
}

/// `op` on operands that `convert` brings into the encoding of `like`.
template <class Convert>
Tensor moved_like(Patch& patch, Operator op, const Encoding& like, Convert convert) {
  Tensors operands = op.operands();
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    if (operands[slot] && is_moved(op, slot)) operands[slot] = convert(operands[slot]);
  }
  return patch.op(op.code(), operands, op.node().options, like);
}

/// A type that the target moves, and that holds all elements of `moved`.
std::optional<TensorType> carrier_for(const Patch& patch, Operator op, const Tensors& moved) {
  const auto all_within = [&](Range values) {
    return std::ranges::all_of(moved, [&](Tensor x) { return lies_within(x, values); });
  };
  const Tensor x = moved[0];
  if (objector(patch).has(op.code(), FLOAT32) &&
      (x.is_quantized() ? byte_width(x.type()) <= 2 : all_within(whole_floats)))
    return FLOAT32;
  if (objector(patch).has(op.code(), INT32) && all_within(int32_values)) return INT32;
  return std::nullopt;
}

}  // namespace

void int32_operands(Patch& patch, Operator op) {
  using enum Role;
  if (op.is(RANGE) || op.is(RESHAPE)) return;
  Tensors operands = op.operands();
  for (const Role role : {axes, axis, begin, end, indices, multiples, output_shape, paddings,
                          permutation, size, sizes, start, strides, target}) {
    if (!is_int64(op[role])) continue;
    if (!is_size_or_index(op, role) && !lies_within(op[role], int32_values)) return;
    operands[op.slot(role)] = patch.cast(op[role], INT32);
  }
  patch.replace(op, operands == op.operands() ? Tensors{} : patch.copy(op, operands));
}

// The kernel clamps it to the tensor anyway.
void clamped_start(Patch& patch, Operator op) {
  const Tensor start = op[Role::start];
  if (!is_for_runtime(patch) || !is_int64(start)) return;
  const Tensor raised = patch.op(MAXIMUM, {start, patch.scalar(0, INT64)});
  const Tensor clamped = patch.op(MINIMUM, {raised, patch.scalar(INT32_MAX, INT64)});
  patch.set_operand(op, Role::start, patch.cast(clamped, INT32));
}

void compared_in_int32(Patch& patch, Operator op) {
  const auto is_plain = [](Tensor x) { return x.type() == INT16 && !x.is_quantized(); };
  Tensors operands = op.operands();
  if (!is_for_runtime(patch) || !std::ranges::all_of(operands, is_plain)) return;
  for (Tensor& operand : operands) operand = patch.cast(operand, INT32);
  patch.change(op, operands, op.node().options);
}

void int32_arithmetic(Patch& patch, Operator op) {
  Tensors operands = op.operands();
  const Tensor result = op.result();
  if ((!is_int64(result) && std::ranges::none_of(operands, is_int64)) ||
      !computes_alike_in_int32(op))
    return;
  const auto fits = [](Tensor x) { return !is_int64(x) || lies_within(x, int32_values); };
  if (!fits(result) || !std::ranges::all_of(operands, fits)) return;
  // A widening CAST is what the other operators end in, and so must stay.
  if (op.is(CAST) && operands[0].type() == INT32) return;
  for (Tensor& operand : operands) {
    if (is_int64(operand)) operand = patch.cast(operand, INT32);
  }
  const Encoding like = is_int64(result) ? Encoding(INT32) : result;
  const Tensor narrow = op.is(CAST) ? patch.cast(operands[0], *like.type)
                                    : patch.op(op.code(), operands, int32_options(patch, op), like);
  patch.replace(op, {patch.cast(narrow, result.type())});
}

void cast_as_logic(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  const TensorType to = op.result().type();
  if (x.is_quantized()) return;
  // Kernels compare narrower integers by their scales, and abort without one.
  if (to == BOOL && (x.is_float() || is_index_type(x.type())))
    return patch.replace(op, {patch.op(NOT_EQUAL, {x, patch.scalar(0, x.type())})});
  if (x.type() != BOOL) return;
  patch.replace(op, {patch.op(SELECT_V2, {x, patch.scalar(1, to), patch.scalar(0, to)})});
}

// With the same scale and a zero point 128 higher, each QUANTIZE only flips the top bit.
void moved_as_uint8(Patch& patch, Operator op) {
  const Quantization quantization(op.result().value());
  if (op.result().type() != INT8 || !quantization.is_per_tensor() ||
      quantization.zero_points().size() != 1 || !objector(patch).has(op.code(), UINT8) ||
      moved_operands(patch, op).empty())
    return;
  const Encoding like = flipped_encoding(patch, op.result());
  const Tensor carried =
      moved_like(patch, op, like, [&](Tensor x) { return patch.op(QUANTIZE, {x}, {}, like); });
  patch.replace(op, {patch.op(QUANTIZE, {carried}, {}, op.result())});
}

void moved_in_another_type(Patch& patch, Operator op) {
  const Tensors moved = moved_operands(patch, op);
  const auto carrier = moved.empty() ? std::nullopt : carrier_for(patch, op, moved);
  if (!carrier) return;
  const bool is_quantized = op.result().is_quantized();
  const Encoding like = *carrier;
  const Tensor carried = moved_like(patch, op, like, [&](Tensor x) {
    return is_quantized ? patch.op(DEQUANTIZE, {x}, {}, like) : patch.cast(x, *carrier);
  });
  patch.replace(op, {is_quantized ? patch.op(QUANTIZE, {carried}, {}, op.result())
                                  : patch.cast(carried, op.result().type())});
}

// Kernels for FLOAT16 compute in FLOAT32 too, and round once.
void half_in_float(Patch& patch, Operator op) {
  const auto is_half = [](Tensor x) { return x && x.type() == FLOAT16; };
  Tensors operands = op.operands();
  const Obstacle::Kind kind = patch.obstacle().kind;
  if ((kind != Obstacle::Kind::type && kind != Obstacle::Kind::version) ||
      patch.obstacle().severity == Severity::slow || std::ranges::none_of(operands, is_half) ||
      op.is(CAST) || op.is(DEQUANTIZE) ||
      !(op.has(Trait::elementwise) || op.has(Trait::moves) || op.is(SOFTMAX)))
    return;
  for (Tensor& operand : operands) {
    if (is_half(operand)) operand = patch.cast(operand, FLOAT32);
  }
  Tensors results = patch.op(op.code(), operands, op.node().options, {}, op.node().results.size());
  for (size_t index = 0; index < results.size(); ++index)
    results[index] = patch.cast(results[index], op.result(index).type());
  patch.replace(op, results);
}

}  // namespace shaper::lower
