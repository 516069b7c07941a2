// The constant folder: OP(constants)  ->  a constant.
//
// Elements come from the operator's inference rule, so that folding and value propagation cannot
// disagree, and from evaluate/kernels.h where no rule computes them. The result keeps its tensor,
// and so its name and quantisation. All folds together stay within the run's Budget.

#include <algorithm>

#include "ir/compression.h"
#include "ir/constants.h"
#include "ir/quantization.h"
#include "passes/edit/result_folding.h"
#include "passes/evaluate/kernels.h"
#include "passes/infer/custom_options.h"
#include "passes/infer/values/evaluate.h"
#include "passes/infer/values/reals.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

/// A result is far larger than its operands if it takes more than this many times their bytes,
constexpr double most_growth = 2;
/// and more than this many bytes.
constexpr double small_result_bytes = 16384;
/// The most elements of each tensor that a rule is run on. It holds them as 24 bytes each.
constexpr size_t most_evaluated_elements = size_t{1} << 22U;
/// What one element costs in a rule, and in a plain loop.
constexpr double steps_per_evaluated_element = 64;
constexpr double steps_per_decoded_element = 4;

/// Whether the flag exists to make constants larger.
enum class Growth : uint8_t { bounded, intended };

/// Of a tensor of static shape; 0 for one that is omitted.
double count_of(Tensor tensor) {
  return tensor ? static_cast<double>(element_count(tensor.shape()).offset()) : 0;
}

double bytes_in(Tensor tensor) {
  return count_of(tensor) * static_cast<double>(byte_width(tensor.type()));
}

double operand_total(Operator op, double (*measure)(Tensor)) {
  double total = 0;
  for (const Tensor operand : op.operands()) total += measure(operand);
  return total;
}

/// A tensor without elements is as good as a constant, whatever makes it.
bool has_constant_operands(Operator op) {
  return std::ranges::all_of(op.operands(), [](Tensor operand) {
    return !operand || operand.is_plain_constant() ||
           (is_static(operand.shape()) && element_count(operand.shape()) == 0);
  });
}

/// Takes the result's bytes and these steps from the budget, if the limits allow the fold.
bool afford(Rewriter& rewriter, Operator op, Growth growth, double steps) {
  const double bytes = bytes_in(op.result());
  const bool is_far_larger = growth == Growth::bounded && bytes > small_result_bytes &&
                             bytes > most_growth * operand_total(op, bytes_in);
  return !is_far_larger && rewriter.budget().spend(bytes, steps);
}

bool fold_by_rule(Rewriter& rewriter, Operator op, Growth growth = Growth::bounded) {
  const Tensor result = op.result();
  if (op.node().results.size() != 1 || !has_constant_operands(op) || !constant_size(result))
    return false;
  if (fold_known_result(rewriter, result)) return true;
  const auto is_evaluated = [](Tensor tensor) {
    return !tensor || (fits_elements(tensor.type()) && !tensor.is_quantized() &&
                       count_of(tensor) <= most_evaluated_elements);
  };
  if (!is_evaluated(result) || !std::ranges::all_of(op.operands(), is_evaluated)) return false;
  const double elements = count_of(result) + operand_total(op, count_of);
  if (!afford(rewriter, op, growth, steps_per_evaluated_element * elements)) return false;

  const Contents contents =
      rewriter.inference().rule().evaluate(op.ref(), most_evaluated_elements)[0].contents;
  const auto data =
      contents ? encode(rewriter.module().storage, result.type(), *contents) : std::nullopt;
  if (data) rewriter.make_constant(result, *data);
  return data.has_value();
}

/// For a FLOAT32 operator that sums products of its input and weights. The result's channels lie
/// along `channel_axis` of the weights, and each element takes one channel's weights.
bool fold_by_kernel(Rewriter& rewriter, Operator op, Role weights_role, size_t channel_axis,
                    std::optional<std::vector<float>> (*kernel)(Operator)) {
  const Tensor result = op.result();
  const auto is_float = [](Tensor tensor) { return !tensor || tensor.is_float(); };
  if (op.node().results.size() != 1 || !has_constant_operands(op) || !constant_size(result) ||
      !result.is_float() || !std::ranges::all_of(op.operands(), is_float))
    return false;
  const Tensor weights = op[weights_role];
  const auto channels = static_cast<double>((*weights.shape())[channel_axis].offset());
  const double terms = count_of(weights) / std::max(channels, 1.0);
  const double steps =
      count_of(result) * (terms + steps_per_evaluated_element) + operand_total(op, count_of);
  if (!afford(rewriter, op, Growth::bounded, steps)) return false;

  auto elements = kernel(op);
  if (!elements || static_cast<double>(elements->size()) != count_of(result)) return false;
  const Activation activation = op.activation();
  for (float& element : *elements) {
    const auto activated = values::real_number(
        values::activate(activation, TensorType::FLOAT32, values::real(element)));
    if (!activated) return false;
    element = *activated;
  }
  rewriter.make_constant(result, rewriter.module().storage.keep(bytes_of(*elements)));
  return true;
}

/// For an operator that leaves its input's bytes as they are.
bool fold_view(Rewriter& rewriter, Operator op) {
  const Tensor input = op[Role::input];
  const Tensor result = op.result();
  if (!input.is_plain_constant() || !same_encoding(input, result)) return false;
  const auto size = constant_size(result);
  if (!size || element_count(input.shape()) != element_count(result.shape())) return false;
  // Outputs get a buffer of their own, as LiteRT's converter gives them.
  const bool shares = *size > 0 && !result.value().is_output();
  if (!shares && !rewriter.budget().spend(static_cast<double>(*size), 0)) return false;

  if (shares) {
    rewriter.make_constant(result, input.value().buffer);
  } else {
    rewriter.make_constant(
        result, *size > 0 ? input.data().first(*size) : rewriter.module().storage.allocate(0));
  }
  return true;
}

std::optional<Bytes> dequantized(Rewriter& rewriter, Tensor constant) {
  if (!kernels::can_dequantize(constant)) return std::nullopt;
  const double bytes = count_of(constant) * sizeof(float);
  if (!rewriter.budget().spend(bytes, count_of(constant) * steps_per_decoded_element))
    return std::nullopt;
  const auto floats = rewriter.module().storage.allocate(static_cast<size_t>(bytes));
  kernels::dequantize(constant, floats);
  return floats;
}

bool fold_to_floats(Rewriter& rewriter, Operator op) {
  if (!op.result().is_float() || !constant_size(op.result())) return false;
  const auto data = dequantized(rewriter, op[Role::input]);
  if (data) rewriter.make_constant(op.result(), *data);
  return data.has_value();
}

// DEQUANTIZE(GATHER(table, i))  ->  GATHER(the table as FLOAT32, i).
// The two commute where every element has one scale before and after the GATHER. A table with
// other readers stays as it is, or it would be stored twice.
bool dequantize_gathered_table(Rewriter& rewriter, Operator op) {
  const Operator gather = op[Role::input].sole_producer(OpCode::GATHER);
  const Tensor table = gather[Role::input];
  if (!op.result().is_float() || !table.has_one_reader() || !same_encoding(table, gather.result()))
    return false;
  if (!Quantization(table.value()).is_uniform()) return false;
  const auto data = dequantized(rewriter, table);
  if (!data) return false;
  const Tensor floats = rewriter.constant(TensorType::FLOAT32, *table.shape(), *data);
  rewriter.become(op, OpCode::GATHER, {floats, gather[Role::indices]}, gather.node().options);
  return true;
}

}  // namespace

bool fold_add_v2(Rewriter& rewriter, Operator op) {
  return tensorflow_name(op.node()) == "AddV2" && op.node().operands.size() == 2 &&
         fold_by_rule(rewriter, op);
}

bool fold_cast(Rewriter& rewriter, Operator op) {
  return op[Role::input].type() == TensorType::FLOAT16 ? fold_to_floats(rewriter, op)
                                                       : fold_by_rule(rewriter, op);
}

bool fold_gather(Rewriter& rewriter, Operator op) { return fold_by_rule(rewriter, op); }
bool fold_mul(Rewriter& rewriter, Operator op) { return fold_by_rule(rewriter, op); }

bool fold_sparse_to_dense(Rewriter& rewriter, Operator op) {
  return fold_by_rule(rewriter, op, Growth::intended);
}

bool fold_reshape(Rewriter& rewriter, Operator op) { return fold_view(rewriter, op); }
bool fold_squeeze(Rewriter& rewriter, Operator op) { return fold_view(rewriter, op); }

bool fold_dwconv(Rewriter& rewriter, Operator op) {
  return fold_by_kernel(rewriter, op, Role::filter, 3, kernels::depthwise_conv);
}

bool fold_fully_connected(Rewriter& rewriter, Operator op) {
  return fold_by_kernel(rewriter, op, Role::weights, 0, kernels::fully_connected);
}

// The input need not be a constant: only its sizes must be numbers.
bool fold_shape(Rewriter& rewriter, Operator op) {
  return fold_known_result(rewriter, op.result());
}

bool fold_dequantize(Rewriter& rewriter, Operator op) {
  return fold_to_floats(rewriter, op) || dequantize_gathered_table(rewriter, op);
}

// A sparse tensor of nothing but zeros has no data, and so does not look like a constant.
bool fold_densify(Rewriter& rewriter, Operator op) {
  const Tensor sparse = op[Role::input];
  const Value& value = sparse.value();
  const auto size = constant_size(op.result());
  if (!size || !value.traits.sparse || value.producer || value.is_input ||
      is_compressed(rewriter.module(), value) || sparse.type() != op.result().type())
    return false;
  const auto read = static_cast<double>(kernels::index_size(sparse) + sparse.buffer().size());
  if (!rewriter.budget().spend(static_cast<double>(*size), read * steps_per_decoded_element))
    return false;
  const auto dense = rewriter.module().storage.allocate(*size);
  if (!kernels::densify(sparse, dense)) return false;
  rewriter.make_constant(op.result(), dense);
  return true;
}

}  // namespace shaper::rewrite
