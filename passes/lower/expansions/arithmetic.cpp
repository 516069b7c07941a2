// Elementwise operators in simpler ones.

#include <cmath>

#include "passes/lower/forms.h"

namespace shaper::lower {

// Clamps to the range, which first moves so that 0 is one of its steps, and rounds to a step.
void fake_quant(Patch& patch, Operator op) {
  using enum OpCode;
  constexpr int most_bits = 16;
  const auto& options = op.options<schema::FakeQuantOptions>();
  if (!is_for_runtime(patch) || !op.result().is_float()) return;
  require(options.num_bits() >= 2 && options.num_bits() <= most_bits, "it takes 2 to 16 bits");
  const float first = options.narrow_range() ? 1 : 0;
  const auto last = static_cast<float>((1 << options.num_bits()) - 1);
  const float step = (options.max() - options.min()) / (last - first);
  require(std::isnormal(step) && step > 0, "its range is empty");
  const float zero = std::round(std::clamp(first - options.min() / step, first, last));
  const Tensor low = patch.scalar((first - zero) * step);
  const Tensor high = patch.scalar((last - zero) * step);

  const Tensor clamped = patch.op(MINIMUM, {patch.op(MAXIMUM, {op[Role::input], low}), high});
  const Tensor steps = patch.op(MUL, {patch.op(SUB, {clamped, low}), patch.scalar(1 / step)});
  // ROUND would take a tie to the even step.
  const Tensor whole = patch.op(FLOOR, {patch.op(ADD, {steps, patch.scalar(0.5F)})});
  patch.replace(op, {patch.op(ADD, {patch.op(MUL, {whole, patch.scalar(step)}), low})});
}

// Counts down from the last bucket, so that a NaN stays there. The kernel, too, compares as floats.
void bucketize(Patch& patch, Operator op) {
  using enum OpCode;
  constexpr size_t most_boundaries = 1024;
  const Tensor x = op[Role::input];
  if (!is_for_runtime(patch) || !(x.is_float() || is_index_type(x.type()))) return;
  const auto stated = items(op.options<schema::BucketizeOptions>().boundaries());
  const std::vector<float> boundaries(stated.begin(), stated.end());
  require(!boundaries.empty() && boundaries.size() <= most_boundaries,
          fmt::format("it does not have 1 to {} boundaries", most_boundaries));
  require(std::ranges::is_sorted(boundaries), "its boundaries are not sorted");

  const Tensor column = patch.reshape(patch.cast(x, TensorType::FLOAT32), {product(x.dims()), 1});
  const Tensor is_below =
      patch.op(LESS, {column, patch.floats({1, std::ssize(boundaries)}, boundaries)});
  const Tensor above = patch.reduce(SUM, patch.cast(is_below, TensorType::FLOAT32), {1});
  const Tensor bucket = patch.op(SUB, {patch.scalar(static_cast<float>(boundaries.size())), above});
  patch.replace(op, {patch.cast(bucket, TensorType::INT32)});
}

// -1 - x turns the order of integers round and, unlike -x, never overflows.
void integer_maximum(Patch& patch, Operator op) {
  using enum OpCode;
  const Tensor result = op.result();
  if (!is_for_runtime(patch) || !is_index_type(result.type()) || result.is_quantized()) return;
  const auto flipped = [&](Tensor x) {
    return patch.op(SUB, {patch.scalar(-1, result.type()), x});
  };
  patch.replace(op, {flipped(patch.op(MINIMUM, {flipped(op.operand(0)), flipped(op.operand(1))}))});
}

}  // namespace shaper::lower
