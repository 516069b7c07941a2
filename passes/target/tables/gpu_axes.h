#pragma once

// The GPU accelerator gives every tensor four axes: batch, height, width and channels. A computed
// [a] is [a,1,1,1], [a,b] is [a,1,1,b], and [a,b,c] is [a,1,b,c]. Some of its operators count
// otherwise, and these tests find the forms for which that matters.

#include <array>

#include "ir/handles.h"

namespace shaper::gpu {

using Axes = std::array<Dim, 4>;
enum Axis : uint8_t { batch, height, width, channels };

/// Only the first four of more.
Axes placed(const Dims& dims);
Axes placed(Tensor tensor);

/// A constant, or FLOAT16 weights behind a DEQUANTIZE.
bool is_stored(Operator op, Tensor tensor);
/// Given, and not stored.
bool is_computed(Operator op, Tensor tensor);
/// Its kernels work on four channels at a time.
bool has_spare_channels(Tensor tensor);

bool misplaces_operands(Operator elementwise);
bool misplaces_condition(Operator select);
bool misplaces_paddings(Operator pad);
bool misplaces_sum(Operator cumsum);
bool misplaces_rows(Operator fully_connected);
bool misplaces_update(Operator update_slice);
bool misplaces_crop(Operator transpose_conv);
bool misplaces_ones(Operator one_hot);
bool takes_slopes(Operator prelu);
bool works_along_channels(Operator op, Role axes);

enum class Slicing : uint8_t { right, refused, wrong };
Slicing slicing_of(Operator strided_slice);

}  // namespace shaper::gpu
