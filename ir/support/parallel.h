#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>

namespace shaper {

/// Calls `work` for each of `count` parts, which read `bytes` in all. Where that pays, the parts
/// run on several threads, in any order. If one throws, so does this.
void in_parallel(size_t count, size_t bytes, absl::FunctionRef<void(size_t part)> work);

}  // namespace shaper
