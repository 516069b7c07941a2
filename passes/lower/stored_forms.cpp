// Ways to store a model that LiteRT forgives, and smaller runtimes do not.

#include "ir/operators/default_options.h"
#include "passes/lower/lowering.h"
#include "passes/target/tables/common_limits.h"

namespace shaper {

// All buffers move at once, as a constant may be returned without any operator reading it.
bool lower_inline_weights(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  if (!limits::breaks(editor.target().table(), limits::inline_weights(), op)) return false;
  for (Buffer& buffer : editor.module().buffers) buffer.out_of_line = false;
  editor.change(op, op.operands(), op.node().options);
  return true;
}

bool lower_default_options(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  if (!limits::breaks(editor.target().table(), limits::stated_options(), op)) return false;
  editor.change(op, op.operands(), or_default_options(editor.module().storage, op.code(), {}));
  return true;
}

bool lower_depth_multiplier(Editor& editor, Operator op, const Obstacle& /*obstacle*/) {
  const int64_t channels = limits::size_of(op[Role::input], 3).number().value_or(0);
  const auto filters = limits::size_of(op[Role::filter], 3).number();
  if (channels == 0 || !filters || *filters % channels != 0 ||
      !limits::true_depth_multiplier().is_hit(op))
    return false;
  editor.change(op, op.operands(), editor.with_option(op, "depth_multiplier", *filters / channels));
  return true;
}

}  // namespace shaper
