#include "passes/target/rank_limits.h"

#include <algorithm>

#include "ir/tensor/shape.h"

namespace shaper {

size_t highest_rank(OpCode code) {
  using enum OpCode;
  switch (code) {
    case AVERAGE_POOL_2D:
    case BATCH_TO_SPACE_ND:
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
    case DEPTH_TO_SPACE:
    case L2_NORMALIZATION:
    case L2_POOL_2D:
    case LOCAL_RESPONSE_NORMALIZATION:
    case MAX_POOL_2D:
    case RESIZE_BILINEAR:
    case RESIZE_NEAREST_NEIGHBOR:
    case SPACE_TO_BATCH_ND:
    case SPACE_TO_DEPTH:
    case SPARSE_TO_DENSE:
    case TRANSPOSE_CONV: return 4;
    case BATCH_MATMUL:
    case CONV_3D:
    case CONV_3D_TRANSPOSE:
    case PAD:
    case PADV2: return 5;
    case REDUCE_WINDOW:
    case STABLEHLO_REDUCE_WINDOW: return 6;
    case DYNAMIC_UPDATE_SLICE:
    case REVERSE_V2:
    case SQUEEZE:
    case STABLEHLO_PAD:
    case TRANSPOSE: return 8;
    default: return max_rank;
  }
}

size_t highest_broadcast_rank(OpCode code) {
  if (!info(code).has(Trait::elementwise)) return highest_rank(code);
  return info(code).has(Trait::broadcasts) ? 8 : 0;
}

size_t portable_rank(OpCode code) {
  using enum OpCode;
  switch (code) {
    case BROADCAST_TO: return 8;
    case ADD:
    case MUL:
    case SUB: return 6;
    case DIV:
    case MAXIMUM:
    case MINIMUM:
    case SELECT_V2:
    case SLICE:
    case STRIDED_SLICE:
    case TRANSPOSE: return 5;
    default: return info(code).has(Trait::broadcasts) ? 4 : highest_rank(code);
  }
}

}  // namespace shaper
