#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <string_view>

#include "ir/wire/schema.h"
#include "passes/target/target.h"

namespace shaper::rewrite {

/// The rows of rewrites.def.
enum class Flag : uint8_t {
#define REWRITE(name, ...) name,
#include "passes/rewrite/rewrites.def"
#undef REWRITE
  count
};

struct RewriteOptions {
  std::bitset<static_cast<size_t>(Flag::count)> flags;
  /// Decides which operators may be made.
  Target target = Format::circle;
  /// Whether TRANSPOSE_CONV may take over an activation, which old runtimes ignore there.
  bool fuse_transpose_conv_activation = false;

  [[nodiscard]] bool has(Flag flag) const { return flags[static_cast<size_t>(flag)]; }
};

}  // namespace shaper::rewrite
