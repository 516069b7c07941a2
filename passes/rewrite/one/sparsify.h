#pragma once

#include <string>
#include <vector>

#include "passes/edit/editor.h"

namespace shaper::rewrite {

/// What is empty gets its default: the last axis sparse, in row-major order and without blocks.
struct SparsityRequest {
  std::vector<int32_t> order;
  std::string format;
  std::vector<int32_t> block_sizes;
  std::vector<int32_t> blocked_axes;
};

/// Stores a constant without its zeros. In Circle, FULLY_CONNECTED reads such weights as they are;
/// any other reader gets a DENSIFY. Throws BadRequest, before any edit, if the request does not
/// fit, or onert would compute wrong values from the result.
void sparsify(Editor& editor, ValueRef constant, const SparsityRequest& request);

}  // namespace shaper::rewrite
