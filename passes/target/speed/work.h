#pragma once

// What an operator asks of a CPU, in the units that its time grows with. A table of speeds says
// which of these counts fits a kernel. Dynamic sizes count as typical ones.

#include "ir/handles.h"

namespace shaper::speed {

struct Work {
  double elements = 0;
  double loops = 0;  ///< The inner loops that are started.
  double macs = 0;   ///< With those of the spare lanes in a partly filled vector.
};

/// The elements of the results, and no loops.
Work of_results(Operator op);
/// The elements of the first operand, and a loop for each of its rows.
Work of_rows(Operator op);
/// Elementwise arithmetic, with a loop for each run in which no operand starts over.
Work of_broadcast(Operator op);
Work of_reduction(Operator op);
/// A slice, join, split, gather or resize, with a loop for each run that is copied.
Work of_copy(Operator op);
/// The same, for a kernel that copies no more than a row at a time.
Work of_strided_copy(Operator op);
/// A loop for each place of the axes up to the last padded one, or else for each row.
Work of_pad(Operator op);
/// A loop moves a run if the last axis stays, and otherwise one side of a tile.
Work of_transpose(Operator op);
/// Not one of two elements, which are moved as one.
bool keeps_last_axis(Operator transpose);

/// A convolution or matrix product. The elements are its weights, and a loop gives one row of one
/// group, or for a BATCH_MATMUL one matrix.
Work of_product(Operator op);
/// The same, for a kernel that first copies each window. The elements are those of the copies.
Work of_unrolled_product(Operator op);
/// A pool, or a convolution of each channel by itself. A loop is one tap at one pixel, and
/// `kernel_taps` are the sizes of the kernels, of which the first that is large enough runs.
Work of_taps(Operator op, std::span<const int64_t> kernel_taps = {});

/// Those of its results that are too large for the caches.
double uncached_bytes(Operator op);
/// Of a pool, or of a convolution in two dimensions.
double taps_of(Operator op);
/// How many separate convolutions of some of the channels it is; 1 for other operators.
double groups_of(Operator op);

}  // namespace shaper::speed
