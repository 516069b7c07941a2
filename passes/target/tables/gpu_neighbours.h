#pragma once

// Faults of the GPU accelerator that take two operators. It merges a PAD, or a MUL or ADD of a
// constant, into the layer beside it, and checks too little when it does.

#include "ir/handles.h"

namespace shaper::gpu {

/// Whether the tensor between the two is never computed if it has no other reader on the GPU.
bool are_merged(Operator producer, Operator reader);

/// Its result is merged away, though the subgraph returns it.
bool loses_output(Operator op);
/// A slice or resize that changes nothing, from one output to another.
bool joins_two_outputs(Operator op);
/// A slice that changes nothing, whose reader also reads its input.
bool meets_own_input(Operator op);
/// A MUL or ADD of a constant is merged, though it broadcasts or the convolution has groups.
bool merges_other_channels(Operator op);
/// A PAD is merged into its reader, which treats the border otherwise.
bool loses_border(Operator pad);
bool is_merged_into_reader(Operator op);

/// It divides by the zeros that fill up the last four channels, and a reader sums over those.
bool spoils_spare_channels(Operator op);
/// A row may start with `-inf`.
bool may_read_masked_channels(Operator softmax);

}  // namespace shaper::gpu
