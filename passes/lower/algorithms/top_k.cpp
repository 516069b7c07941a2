// TOPK_V2 as k searches for the greatest element. Runtimes search and select floats best, so
// elements of every type get keys of FLOAT32, which keep their order exactly.

#include <cmath>

#include "ir/tensor/quantization.h"
#include "passes/lower/algorithms/ranking.h"

namespace shaper::lower {
namespace {

/// The places of the `k` best in each row of these keys, `[rows, k]`.
Tensor best_in_rows(Patch& patch, Tensors keys, int64_t k) {
  for (Tensor& each : keys) each = swap_last_axes(patch, each);
  Ranking ranking(patch, keys.front(), Tensors(keys.begin() + 1, keys.end()));
  return swap_last_axes(patch, ranking.take(k));
}

/// For floats, and for integers of up to 16 bits, which floats hold.
Tensor narrow_keys(Patch& patch, Tensor x) {
  if (x.is_float()) return keys_for(patch, x);
  require(integer_range(x.type()).has_value(), "its elements are neither FLOAT32 nor integers");
  if (!x.is_quantized()) return patch.cast(x, TensorType::FLOAT32);
  const Quantization quantization(x.value());
  require(quantization.is_per_tensor() && quantization.scales()[0] > 0,
          "it needs one positive scale");
  return patch.op(OpCode::DEQUANTIZE, {x});
}

/// Whole floats whose sum is the wide integer `x`. The first is the nearest float, and each further
/// one is nearest to what is left, so they compare as digits do.
Tensors float_digits(Patch& patch, Tensor x) {
  using enum OpCode;
  const bool is_long = x.type() == TensorType::INT64;
  // The greatest integers round up to a float that does not convert back.
  const float greatest = std::nextafter(is_long ? 0x1p63F : 0x1p31F, 0.0F);
  Tensors digits{patch.op(MINIMUM, {patch.cast(x, TensorType::FLOAT32), patch.scalar(greatest)})};
  while (digits.size() < (is_long ? 3U : 2U)) {
    x = patch.op(SUB, {x, patch.cast(digits.back(), x.type())});
    digits.push_back(patch.cast(x, TensorType::FLOAT32));
  }
  return digits;
}

/// From the last digit on, so that no partial sum overflows.
Tensor picked_from_digits(Patch& patch, const Tensors& digits, Tensor places, TensorType type) {
  Tensor sum;
  for (const Tensor digit : digits | std::views::reverse) {
    const Tensor term = patch.cast(pick_in_rows(patch, digit, places), type);
    sum = sum ? patch.op(OpCode::ADD, {sum, term}) : term;
  }
  return sum;
}

}  // namespace

void top_k(Patch& patch, Operator op) {
  if (!is_for_runtime(patch)) return;
  const Tensor x = op[Role::input];
  require(is_static(x.shape()), "its input has a dynamic shape");
  require(op.result().dims().back().is_number(), "its k is not a constant");
  const int64_t k = op.result().dims().back().offset();
  const Tensor rows = patch.reshape(x, {product(part(x.dims(), 0, x.rank() - 1)), x.dims().back()});

  const bool is_wide = is_index_type(x.type());
  const Tensors keys = is_wide ? float_digits(patch, rows) : Tensors{narrow_keys(patch, rows)};
  const Tensor places = best_in_rows(patch, keys, k);
  const Tensor values = is_wide ? picked_from_digits(patch, keys, places, x.type())
                                : pick_in_rows(patch, rows, places);
  patch.replace(op, {values, patch.cast(places, op.result(1).type())});
}

}  // namespace shaper::lower
