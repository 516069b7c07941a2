#pragma once

#include <bitset>
#include <cstdint>

namespace shaper::rewrite {

/// The rows of rewrites.def.
enum class Flag : uint8_t {
#define REWRITE(name, ...) name,
#include "passes/rewrite/rewrites.def"
#undef REWRITE
  count
};

struct RewriteOptions {
  using Flags = std::bitset<static_cast<size_t>(Flag::count)>;

  Flags flags;
  /// Those of them that -O1 turns on, and those that are named. The others are optional.
  Flags preset;
  Flags requested;
  /// Those that only a level turns on. They store no shared weights twice.
  Flags unnamed;
  /// Whether TRANSPOSE_CONV may take over an activation, which old runtimes ignore there.
  bool fuse_transpose_conv_activation = false;

  [[nodiscard]] bool has(Flag flag) const { return flags[static_cast<size_t>(flag)]; }
};

}  // namespace shaper::rewrite
