// Quantised layers, in the forms that more kernels take.

#include "passes/lower/forms.h"
#include "passes/lower/quantized/derived.h"
#include "passes/lower/quantized/weights.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::lower {
namespace {

bool holds_packed(Tensor x) { return when::has_type(x, {TensorType::INT4, TensorType::INT2}); }

Encoding widened_encoding(Patch& patch, Tensor packed) {
  if (!packed.is_quantized()) return TensorType::INT8;
  return {TensorType::INT8, Quantization(packed.value()).copy(patch.module().storage)};
}

Bytes byte_for_each_element(Patch& patch, Tensor packed) {
  const auto count = static_cast<size_t>(require_number(element_count(packed.shape())));
  const size_t bits = kernels::bit_width(packed.type());
  require(patch.budget().spend(static_cast<double>(count), static_cast<double>(count)),
          over_budget);
  const auto convert = [bits](Bytes from, size_t, std::span<uint8_t> to) {
    const unsigned sign = 1U << (bits - 1);
    for (size_t i = 0; i < to.size(); ++i) {
      const unsigned field = (unsigned{from[i * bits / 8]} >> (i * bits % 8)) % (2 * sign);
      to[i] = static_cast<uint8_t>((field ^ sign) - sign);
    }
  };
  return patch.module().derive({.input = packed.buffer(),
                                .count = count,
                                .input_bits = bits,
                                .output_width = 1,
                                .convert = convert});
}

bool converts(Operator op) { return op.is(OpCode::CAST) || op.is(OpCode::DEQUANTIZE); }

/// The CAST or DEQUANTIZE that alone reads what a GATHER picks. May be null.
Operator conversion_after(Operator gather) {
  const Value& picked = gather.result().value();
  if (picked.is_output() || picked.uses.size() != 1) return {};
  const Operator reader = reader_at(gather, picked.uses.front());
  return converts(reader) ? reader : Operator{};
}

}  // namespace

// DEQUANTIZE(GATHER(i4))  ->  DEQUANTIZE(GATHER(i8))
// CAST(GATHER(f16))       ->  GATHER(f32)
void widened_table(Patch& patch, Operator op) {
  const Operator conversion = converts(op) ? op : conversion_after(op);
  if (!is_for_runtime(patch) || !conversion) return;
  const Tensor x = conversion[Role::input];
  const Operator gather = x.producer(OpCode::GATHER);
  const Tensor table = gather ? gather[Role::input] : x;
  if (!table.is_plain_constant() || limits::is_blockwise(table) || limits::is_blockwise(x)) return;
  const auto picked_from = [&](Tensor wide, const Encoding& encoding) {
    return patch.op(OpCode::GATHER, {wide, gather[Role::indices]}, gather.node().options, encoding);
  };
  patch.move_to(conversion);
  if (gather && x.type() == TensorType::FLOAT16 && conversion.result().is_float()) {
    const Tensor floats = patch.cast(table, TensorType::FLOAT32);
    return patch.replace(conversion, {picked_from(floats, {})});
  }
  if (!holds_packed(x)) return;
  Tensor wide = patch.constant(
      widened_encoding(patch, table), table.dims(),
      derived_once(patch, table, "bytes", 0, [&] { return byte_for_each_element(patch, table); }));
  if (gather) wide = picked_from(wide, widened_encoding(patch, x));
  const auto from = static_cast<int64_t>(TensorType::INT8);
  patch.change(conversion, {wide},
               conversion.is(OpCode::CAST) ? patch.with_option(conversion, "in_data_type", from)
                                           : conversion.node().options);
}

void widened_weights(Patch& patch, Operator op) {
  if (!holds_packed(op.operand(1)) || !(is_for_runtime(patch) || is_misread_by_delegate(patch)))
    return;
  if (const QuantizedWeights weights(patch, op); weights.fit_int8())
    patch.set_operand(op, 1, weights.as_int8());
}

// Without the option, a layer of INT16 has a bias of INT64. Sums in INT32 are the same unless they
// overflow.
void int64_bias(Patch& patch, Operator op) {
  using enum TensorType;
  if (!is_for_runtime(patch) || op[Role::input].type() != INT16) return;
  const bool has_option = op.node().options.scalar("quantized_bias_type") != 0;
  const Tensor bias = op[Role::bias];
  const bool is_narrow = when::has_type(bias, {INT32});
  if (!has_option && !is_narrow) return;
  Tensors operands = op.operands();
  if (is_narrow) {
    require(bias.is_plain_constant());
    Storage& storage = patch.module().storage;
    const BufferId wide = derived_once(patch, bias, "int64", 0, [&] {
      const Bytes narrow = bias.data();
      Numbers sums(narrow.size() / sizeof(int32_t));
      for (size_t i = 0; i < sums.size(); ++i)
        sums[i] = load<int32_t>(&narrow[i * sizeof(int32_t)]);
      return storage.keep(bytes_of(sums));
    });
    operands[op.slot(Role::bias)] =
        patch.constant({INT64, Quantization(bias.value()).copy(storage)}, bias.dims(), wide);
  }
  patch.change(op, operands,
               has_option ? patch.with_option(op, "quantized_bias_type", 0) : op.node().options);
}

// Each row is a pixel, and the weights are a 1 x 1 filter as they lie.
void dense_as_conv(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  const bool is_refused = x.type() == TensorType::INT8
                              ? lacks_kernel(patch)
                              : is_for(patch, limits::one_scale_for_int16());
  if (!is_for_runtime(patch) || !is_refused || op.result().type() != x.type() ||
      op.node().results.size() != 1 || limits::plain_weights_format().is_hit(op))
    return;
  const QuantizedWeights weights(patch, op);
  require(weights.fit_int8());
  const Tensor matrix = weights.as_int8();
  const Dims rows = rows_read_by(op);
  const Dim units = matrix.dims()[0];
  Tensor bias = op[Role::bias];
  if (!bias && x.type() == TensorType::INT16) bias = zero_sums(patch, x, matrix);
  const Tensors operands{patch.reshape(x, {1, rows[0], 1, rows[1]}),
                         patch.view(matrix, {units, 1, 1, rows[1]}),
                         bias ? patch.reshape(bias, {units}) : bias};
  const Record options = patch.make(schema::CreateConv2DOptions, schema::Padding::VALID, 1, 1,
                                    op.activation(), 1, 1, TensorType::FLOAT32);
  patch.replace(op, {patch.op(OpCode::CONV_2D, operands, options, op.result())});
}

// A PAD knows of the zero point.
void separate_padding(Patch& patch, Operator op) {
  const Tensor x = op[Role::input];
  const auto spatial = op[Role::paddings].numbers();
  if (!is_for_runtime(patch) || lacks_kernel(patch) || !x.is_quantized() || !spatial ||
      spatial->size() + 2 > 2 * x.rank())
    return;
  Numbers all(2 * x.rank());
  std::ranges::copy(*spatial, all.begin() + 2);
  patch.set_operand(op, Role::input, padded(patch, x, all));
  patch.set_operand(op, Role::paddings,
                    patch.int32s(op[Role::paddings].dims(), Numbers(spatial->size())));
}

void matmul_by_weights(Patch& patch, Operator op) {
  Tensor left = op[Role::left];
  const Dims right = op[Role::right].dims();
  if (!is_for_runtime(patch) || left.rank() < 2 || right.size() < 2 ||
      product(part(right, 0, right.size() - 2)) != 1 || op.result().type() != left.type())
    return;
  const QuantizedWeights weights(patch, op);
  require(weights.fit_int8());
  const auto& options = op.options<schema::BatchMatMulOptions>();
  const Tensor stored = weights.as_int8();
  const Record scales =
      Quantization(stored.value()).with_axis(patch.module().storage, options.adjoint_rhs() ? 0 : 1);
  Tensor matrix = patch.view(stored, part(right, right.size() - 2), {stored.type(), scales});
  if (!options.adjoint_rhs()) {
    require(patch.can_transpose(matrix, {1, 0}));
    matrix = patch.transposed(matrix, {1, 0});
  }
  if (options.adjoint_lhs()) left = transposed_matrices(patch, left);
  const Record layer = patch.module().storage.record(
      *info(OpCode::FULLY_CONNECTED).options, [&](TableWriter& writer) {
        writer.scalar(schema::FullyConnectedOptions::VT_ASYMMETRIC_QUANTIZE_INPUTS,
                      int64_t{options.asymmetric_quantize_inputs() ? 1 : 0});
      });
  patch.replace(op,
                {patch.op(OpCode::FULLY_CONNECTED, {left, matrix, Tensor{}}, layer, op.result())});
}

}  // namespace shaper::lower
