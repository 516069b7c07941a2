// FLOAT32 operators by their definitions, for back ends that lack them. Quantised ones stay, as
// nothing gives the ranges of the values in between.

#include "passes/lower/lowering.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {

void decompose_hardswish(Patch& patch, Operator op) { lower::hard_swish(patch, op); }

void decompose_softmax(Patch& patch, Operator op) { lower::softmax(patch, op); }

}  // namespace shaper::rewrite
