// The constant folder: OP(constants)  ->  a constant.
//
// Elements come from passes/evaluate. The result keeps its tensor, and so its name and
// quantisation. All folds together stay within the run's Budget.

#include <algorithm>

#include "ir/tensor/compression.h"
#include "ir/tensor/constants.h"
#include "ir/tensor/quantization.h"
#include "passes/edit/result_folding.h"
#include "passes/evaluate/evaluator.h"
#include "passes/evaluate/kernels.h"
#include "passes/evaluate/known_tensor.h"
#include "passes/evaluate/real_encoding.h"
#include "passes/infer/custom_options.h"
#include "passes/rewrite/table.h"
#include "passes/rewrite/views/view.h"

namespace shaper::rewrite {
namespace {

/// A result is far larger than its operands if it takes more than this many times their bytes,
constexpr double most_growth = 2;
/// and more than this many bytes.
constexpr double small_result_bytes = 16384;

/// How many operators may lie between weights and the layer that they are for.
constexpr int most_steps_to_layer = 4;

/// Whether the flag exists to make constants larger.
enum class Growth : uint8_t { bounded, intended };

/// Of a tensor of static shape; 0 for one that is omitted.
double count_of(Tensor tensor) {
  return tensor ? static_cast<double>(element_count(tensor.shape()).offset()) : 0;
}

double bytes_in(Tensor tensor, TensorType type) {
  return count_of(tensor) * static_cast<double>(kernels::bit_width(type)) / 8;
}

double bytes_in(Tensor tensor) { return bytes_in(tensor, tensor.type()); }

bool has_storable_results(Operator op) {
  return op.result() && std::ranges::all_of(op.results(), [](Tensor result) {
           return result && constant_size(result);
         });
}

/// Whether it is, or soon becomes, a matrix, filter or table that a layer applies to run-time data.
bool serves_as_weights(const Patch& patch, Tensor tensor, int steps_left) {
  const auto& uses = tensor.value().uses;
  const auto is_for_layer = [&](Use use) {
    const Operator reader = patch.reader(use);
    if (reads_only_constants(reader)) return false;
    return reader[Role::weights] == tensor || reader[Role::filter] == tensor ||
           reader[Role::table] == tensor || reader.is(OpCode::BATCH_MATMUL) ||
           (reader.is(OpCode::GATHER) && use.slot == 0);
  };
  if (std::ranges::any_of(uses, is_for_layer)) return true;
  if (uses.size() != 1 || steps_left == 0) return false;
  const Operator reader = patch.reader(uses[0]);
  return std::ranges::all_of(reader.operands(),
                             [&](Tensor operand) {
                               return !operand || operand == tensor || KnownTensor::of(operand);
                             }) &&
         serves_as_weights(patch, reader.result(), steps_left - 1);
}

/// Takes the results' bytes and the steps from the budget, if the limits allow the fold.
bool afford(Patch& patch, Operator op, Growth growth, double bytes, double steps) {
  double stored_bytes = 0;
  Tensor largest;
  for (const Tensor operand : op.operands()) {
    const Tensor stored = operand ? KnownTensor::of(operand)->stored() : Tensor{};
    stored_bytes += bytes_in(stored);
    if (bytes_in(stored) > bytes_in(largest)) largest = stored;
  }
  if (growth == Growth::bounded && bytes > small_result_bytes) {
    if (bytes > most_growth * stored_bytes) return false;
    // If others still read the operand, the file holds it twice.
    const bool is_copy = most_growth * bytes > bytes_in(largest);
    if (is_copy && options_of(patch).has(Flag::fold_constants) &&
        !patch.budget().spend_on_copy(largest))
      return false;
  }
  return patch.budget().spend(bytes, steps);
}

/// For an operator that leaves its input's bytes as they are.
bool fold_view(Patch& patch, Operator op) {
  const Tensor input = op[Role::input];
  const Tensor result = op.result();
  if (!input.is_plain_constant() || !same_encoding(input, result)) return false;
  const auto size = constant_size(result);
  if (!size || element_count(input.shape()) != element_count(result.shape())) return false;
  // Outputs get a buffer of their own, as LiteRT's converter gives them.
  const bool shares = *size > 0 && !result.value().is_output();
  if (!shares && !patch.budget().spend(static_cast<double>(*size), 0)) return false;

  if (shares) {
    patch.make_constant(result, input.value().buffer);
  } else {
    patch.make_constant(result,
                        *size > 0 ? input.data().first(*size) : patch.module().storage.allocate(0));
  }
  return true;
}

/// The patch's transpositions are faster than the rule, and equal ones share a buffer.
bool fold_transposition(Patch& patch, Operator op) {
  const auto permutation = permutation_of(op);
  const Tensor input = op[Role::input];
  if (!permutation || op.result().value().is_output() || count_of(input) == 0 ||
      !patch.can_transpose(input, *permutation))
    return false;
  patch.make_constant(op.result(), patch.transposed(input, *permutation).value().buffer);
  return true;
}

/// The operands must be known.
bool fold_results(Patch& patch, Operator op, Growth growth = Growth::bounded) {
  if (!has_storable_results(op)) return false;
  const Tensors results = op.results();
  if (results.size() == 1 && fold_known_result(patch, results[0])) return true;
  if ((op.has(Trait::view) && fold_view(patch, op)) || fold_transposition(patch, op)) return true;
  double bytes = 0;
  for (const Tensor result : results) bytes += bytes_in(result);
  const auto data = evaluate(patch.editor().inference().rule(), op,
                             [&](double steps) { return afford(patch, op, growth, bytes, steps); });
  if (!data) return false;
  for (size_t i = 0; i < results.size(); ++i) patch.make_constant(results[i], (*data)[i]);
  return true;
}

/// What circle2circle's flags fold: stored constants that are not quantised.
void fold_plain(Patch& patch, Operator op, Growth growth = Growth::bounded) {
  if (!reads_only_constants(op) || op.result().is_quantized()) return;
  if (std::ranges::all_of(op.operands(), [](Tensor operand) {
        return !operand ||
               (!operand.is_quantized() && KnownTensor::of(operand)->stored() == operand);
      }))
    fold_results(patch, op, growth);
}

/// The one operand whose elements `op` moves, or null.
Tensor sole_moved_operand(Operator op) {
  if (!op.has(Trait::moves)) return {};
  Tensors moved;
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    if (op.operand(slot) && is_moved(op, slot)) moved.push_back(op.operand(slot));
  }
  return moved.size() == 1 ? moved[0] : Tensor{};
}

/// Where an axis of its input lies in the result of a TRANSPOSE or a view, if it stays whole.
std::optional<size_t> axis_after(Operator op, size_t axis) {
  if (const auto permutation = permutation_of(op)) return inverse(*permutation)[axis];
  if (!op.has(Trait::view)) return std::nullopt;
  const Dims before = *op[Role::input].shape();
  const Dims after = *op.result().shape();
  for (size_t i = 0; i < after.size(); ++i) {
    if (after[i] == before[axis] && product(part(after, 0, i)) == product(part(before, 0, axis)))
      return i;
  }
  return std::nullopt;
}

// MOVE(DEQUANTIZE(c))  ->  DEQUANTIZE(MOVE(c)), of which the inner one is folded. Each element must
// keep its scale.
bool move_compressed(Patch& patch, Operator op) {
  const Operator decoder = sole_moved_operand(op).producer(OpCode::DEQUANTIZE);
  const Tensor stored = decoder[Role::input];
  const Tensors results = op.results();
  if (!stored.is_plain_constant() || !has_storable_results(op) ||
      !std::ranges::all_of(results,
                           [](Tensor each) { return each.is_float() && count_of(each) > 0; }))
    return false;
  const Quantization quantization(stored.value());
  const auto axis = quantization.is_per_axis() ? axis_after(op, quantization.axis()) : std::nullopt;
  if (quantization.is_per_axis() && !axis) return false;

  double bytes = 0;
  for (const Tensor result : results) bytes += bytes_in(result, stored.type());
  // Other readers keep the old weights, which would then be stored twice.
  const bool is_view = op.has(Trait::view);
  if (!is_view && !decoder.result().has_one_reader() && bytes > small_result_bytes &&
      most_growth * bytes > bytes_in(stored))
    return false;
  const auto data =
      is_view ? ResultData{stored.buffer()}
              : move_stored_elements(patch.editor().inference().rule(), op, [&](double steps) {
                  return afford(patch, op, Growth::bounded, bytes, steps);
                });
  if (!data) return false;
  if (is_view) patch.budget().note_shared(stored.buffer());
  const Encoding encoding =
      axis ? Encoding(stored.type(), quantization.with_axis(patch.module().storage, *axis))
           : stored;
  for (size_t i = 0; i < results.size(); ++i) {
    const Dims dims = results[i].dims();
    const Tensor moved =
        is_view ? patch.view(stored, dims, encoding) : patch.constant(encoding, dims, (*data)[i]);
    patch.replace(results[i], patch.copy(decoder, {moved})[0]);
  }
  return true;
}

/// Whether folding would store weights in more bytes than their DEQUANTIZE reads now.
bool would_decompress(const Patch& patch, Operator op) {
  double stored_bytes = 0;
  bool decodes = false;
  for (const Tensor operand : op.operands()) {
    if (!operand) continue;
    const KnownTensor known = *KnownTensor::of(operand);
    stored_bytes += bytes_in(known.stored());
    decodes = decodes || known.decoder();
  }
  const double bytes = bytes_in(op.result());
  return decodes && bytes > stored_bytes &&
         (bytes > small_result_bytes || serves_as_weights(patch, op.result(), most_steps_to_layer));
}

bool fold_to_floats(Patch& patch, Operator op) {
  if (!op.result().is_float() || !constant_size(op.result())) return false;
  const auto data = dequantized_data(patch, op[Role::input]);
  if (data) patch.make_constant(op.result(), *data);
  return data.has_value();
}

// DEQUANTIZE(GATHER(table, i))  ->  GATHER(the table as FLOAT32, i).
// The two commute where every element has one scale before and after the GATHER. A table with
// other readers stays as it is, or it would be stored twice.
void dequantize_gathered_table(Patch& patch, Operator op) {
  const Operator gather = op[Role::input].sole_producer(OpCode::GATHER);
  const Tensor table = gather[Role::input];
  if (!op.result().is_float() || !table.has_one_reader() || !same_encoding(table, gather.result()))
    return;
  if (!table.is_uniformly_encoded()) return;
  const auto data = dequantized_data(patch, table);
  if (!data) return;
  const Tensor floats = patch.constant(TensorType::FLOAT32, *table.shape(), *data);
  patch.become(op, OpCode::GATHER, {floats, gather[Role::indices]}, gather.node().options);
}

}  // namespace

void fold_constants(Patch& patch, Operator op) {
  if (!reads_only_constants(op) || op.is(OpCode::DEQUANTIZE) || !has_storable_results(op)) return;
  if (!move_compressed(patch, op) && !would_decompress(patch, op)) fold_results(patch, op);
}

void fold_add_v2(Patch& patch, Operator op) {
  if (tensorflow_name(op.node()) == "AddV2") fold_plain(patch, op);
}

void fold_cast(Patch& patch, Operator op) { fold_plain(patch, op); }
void fold_gather(Patch& patch, Operator op) { fold_plain(patch, op); }
void fold_mul(Patch& patch, Operator op) { fold_plain(patch, op); }
void fold_dwconv(Patch& patch, Operator op) { fold_plain(patch, op); }
void fold_fully_connected(Patch& patch, Operator op) { fold_plain(patch, op); }

void fold_sparse_to_dense(Patch& patch, Operator op) { fold_plain(patch, op, Growth::intended); }

void fold_reshape(Patch& patch, Operator op) { fold_view(patch, op); }
void fold_squeeze(Patch& patch, Operator op) { fold_view(patch, op); }

// The input need not be a constant: only its sizes must be numbers.
void fold_shape(Patch& patch, Operator op) { fold_known_result(patch, op.result()); }

void fold_dequantize(Patch& patch, Operator op) {
  if (!fold_to_floats(patch, op)) dequantize_gathered_table(patch, op);
}

void fold_densify(Patch& patch, Operator op) {
  if (!constant_size(op.result()) || op[Role::input].type() != op.result().type()) return;
  if (const auto dense = dense_data(patch, op[Role::input]))
    patch.make_constant(op.result(), *dense);
}

}  // namespace shaper::rewrite
