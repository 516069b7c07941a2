#include "passes/lower/lowering.h"
#include "passes/target/versions.h"

namespace shaper {

// Operators of one code share a version in a converter's file, so many state more than they need.
bool lower_stated_version(Editor& editor, Operator op, const Obstacle& obstacle) {
  if (obstacle.kind != Obstacle::Kind::version || least_version(op) >= op.node().version)
    return false;
  editor.module()[op.ref()].version = least_version(op);
  editor.change(op, op.operands(), op.node().options);
  return true;
}

}  // namespace shaper
