#include "passes/target/releases.h"

#include <gtest/gtest.h>

#include "passes/target/table.h"

namespace shaper {
namespace {

TEST(Releases, EachOperatorInLiteRtsTableHasOne) {
  for (const OpCode code : all_codes) {
    if (code == OpCode::CUSTOM || litert_table().kernels.of(code).empty()) continue;
    EXPECT_GT(highest_version_in(newest_release, code), 0)
        << info(code).name << " needs a row in releases.cpp";
  }
}

}  // namespace
}  // namespace shaper
