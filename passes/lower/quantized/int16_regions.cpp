// A target without INT16 tensors cannot take even the QUANTIZE and DEQUANTIZE around one operator,
// so all operators that such tensors connect go over to floats at once. Their results are clamped
// as before, and no longer rounded.

#include <map>

#include "ir/tensor/quantization.h"
#include "passes/edit/editor.h"
#include "passes/lower/forms.h"
#include "passes/lower/quantized/reals.h"
#include "passes/target/tables/common_limits.h"

namespace shaper::lower {
namespace {

using enum OpCode;

bool is_computed_int16(Tensor x) {
  return x && x.type() == TensorType::INT16 && !x.is_plain_constant();
}

Operator maker_of(Operator near, Tensor x) {
  require(x.value().producer && !x.value().is_output());
  return {near.module(), {near.ref().graph, x.value().producer}};
}

/// Each operator after those that it reads.
std::vector<Operator> region_around(Operator root) {
  std::map<NodeId, int> waiting{{root.ref().node, 0}};
  std::vector<Operator> found{root};
  const auto meet = [&](Operator op) {
    if (waiting.try_emplace(op.ref().node).second) found.push_back(op);
  };
  for (size_t next = 0; next < found.size();) {
    const Operator op = found[next++];
    for (const Tensor operand : op.operands()) {
      if (!is_computed_int16(operand)) continue;
      meet(maker_of(op, operand));
      ++waiting[op.ref().node];
    }
    for (const Tensor result : op.results()) {
      if (!is_computed_int16(result)) continue;
      require(!result.value().is_output());
      for (const Use& use : result.value().uses) meet(reader_at(op, use));
    }
  }
  std::erase_if(found, [&](Operator op) { return waiting[op.ref().node] > 0; });
  for (size_t next = 0; next < found.size(); ++next) {
    const Operator op = found[next];
    for (const Tensor result : op.results()) {
      for (const Use& use : result.value().uses) {
        if (is_computed_int16(result) && --waiting[use.node] == 0)
          found.push_back(reader_at(op, use));
      }
    }
  }
  return found;
}

/// Whether it computes with the numbers that its integers stand for.
bool has_float_twin(const Patch& patch, Operator op) {
  return patch.editor().effects().is_pure(op.ref()) && op.node().callees().empty() &&
         !op.is(CUSTOM) && !op.is(CAST) && !op.is(BITCAST) && !ignores_encodings(op) &&
         (!op[Role::bias] || op[Role::bias].is_quantized());
}

/// `y`, within the range of the result of `op` that it stands for.
Tensor saturated(Patch& patch, Operator op, Tensor y, Tensor result) {
  const Quantization quantization(result.value());
  require(quantization.has_one_scale_and_zero(),
          "it leads to an INT16 tensor without a single scale");
  if ((op.has(Trait::moves) || op.is(MAX_POOL_2D)) && !limits::rescales()(op)) return y;
  const auto real = [&](int64_t integer) {
    return patch.scalar(quantization.scales()[0] *
                        static_cast<float>(integer - quantization.zero_points()[0]));
  };
  y = patch.op(MINIMUM, {y, real(INT16_MAX)});
  const bool is_rectified =
      op.activation() == Activation::RELU || op.activation() == Activation::RELU6;
  return is_rectified ? y : patch.op(MAXIMUM, {y, real(INT16_MIN)});
}

}  // namespace

void int16_region_in_float(Patch& patch, Operator op) {
  if (!is_for_runtime(patch) || objector(patch).has(DEQUANTIZE, TensorType::INT16) ||
      !is_computed_int16(op.result()) || is_computed_int16(op[Role::input]))
    return;
  std::map<ValueId, Tensor> floats;
  for (const Operator each : region_around(op)) {
    require(has_float_twin(patch, each), "it leads to an operator that only integers can run");
    patch.move_to(each);
    Tensors operands = each.operands();
    for (Tensor& x : operands)
      x = is_computed_int16(x) ? floats.at(x.id()) : operand_in_reals(patch, each, x);
    const Tensors results = each.results();
    const Tensors made =
        each.is(QUANTIZE) || each.is(DEQUANTIZE)
            ? operands
            : patch.op(each.code(), operands, float_options(patch, each), {}, results.size());
    for (size_t index = 0; index < results.size(); ++index) {
      const Tensor old = results[index];
      if (is_computed_int16(old)) {
        floats[old.id()] = saturated(patch, each, made[index], old);
      } else {
        patch.forward(
            old, old.is_quantized() ? patch.op(QUANTIZE, {made[index]}, {}, old) : made[index]);
      }
    }
  }
}

}  // namespace shaper::lower
