#include "passes/rewrite/table.h"

namespace shaper::rewrite {

std::span<const Row> all_rewrites() {
  using enum OpCode;
  enum Level : uint8_t { extra = 0, o1 = 1, early = 2 };
  static const std::vector<Row> rows{
#define REWRITE(name, level, summary, ...) \
  {#name, ((level) & o1) != 0, ((level) & early) != 0, summary, {__VA_ARGS__}, name},
#include "passes/rewrite/rewrites.def"
#undef REWRITE
  };
  return rows;
}

}  // namespace shaper::rewrite
