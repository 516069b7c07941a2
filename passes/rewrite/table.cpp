#include "passes/rewrite/table.h"

namespace shaper::rewrite {
namespace {

std::vector<Row> make_rows() {
  using enum OpCode;
  enum Level : uint8_t { extra = 0, only_o1 = 1, o2 = 2, o1 = only_o1 | o2, early = 4 };
  const auto row = [](PatchRow base, bool (*pass)(const Pass&), unsigned level) {
    return Row{std::move(base), pass, (level & only_o1) != 0, (level & o2) != 0,
               (level & early) != 0};
  };
  std::vector<Row> rows{
#define REWRITE(name, level, summary, ...) \
  row({#name, summary, {__VA_ARGS__}, name}, nullptr, level),
#define PASS(name, level, summary) row({#name, summary, {}, nullptr}, name, level),
#include "passes/rewrite/rewrites.def"
#undef REWRITE
  };
#define REWRITE(...)
#define NEEDS(name, ...) rows[static_cast<size_t>(Flag::name)].needs = {__VA_ARGS__};
#include "passes/rewrite/rewrites.def"
#undef REWRITE
  return rows;
}

}  // namespace

std::span<const Row> all_rewrites() {
  static const std::vector<Row> rows = make_rows();
  return rows;
}

}  // namespace shaper::rewrite
