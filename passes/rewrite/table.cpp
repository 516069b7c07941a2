#include "passes/rewrite/table.h"

namespace shaper::rewrite {

std::span<const Row> all_rewrites() {
  using enum OpCode;
  [[maybe_unused]] constexpr bool o1 = true;
  [[maybe_unused]] constexpr bool extra = false;
  static const std::vector<Row> rows{
#define REWRITE(name, level, summary, ...) {#name, level, summary, {__VA_ARGS__}, name},
#include "passes/rewrite/rewrites.def"
#undef REWRITE
  };
  return rows;
}

}  // namespace shaper::rewrite
