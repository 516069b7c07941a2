#pragma once

// The ranks that kernels take. No edit may make an operator that exceeds them.

#include <cstddef>

#include "ir/operators/operators.h"

namespace shaper {

/// LiteRT refuses a longer `new_shape` option, even beside an operand.
inline constexpr size_t longest_new_shape = 8;

/// The highest rank of operands and results that LiteRT's kernel takes; `max_rank` without a limit.
size_t highest_rank(OpCode code);
/// The same where the operands differ in shape. 0 for an elementwise kernel that cannot broadcast.
size_t highest_broadcast_rank(OpCode code);
/// The rank up to which older runtimes run it too, broadcasting or not. An edit that is optional
/// stays within this.
size_t portable_rank(OpCode code);

}  // namespace shaper
