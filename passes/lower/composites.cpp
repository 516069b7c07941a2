#include "passes/edit/inliner.h"
#include "passes/lower/lowering.h"

namespace shaper {

bool lower_composite(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  return inline_composite(editor, op);
}

}  // namespace shaper
