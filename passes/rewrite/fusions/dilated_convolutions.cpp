#include "passes/edit/dilation.h"
#include "passes/rewrite/table.h"

namespace shaper::rewrite {

void fuse_dilated_conv(Patch& patch, Operator op) { dilate_convolution_under(patch, op); }

}  // namespace shaper::rewrite
