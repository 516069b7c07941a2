#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "circle_shaper/model.h"
#include "tests/support/sandbox.h"

namespace shaper::test {
namespace {

constexpr std::string_view two_layers = R"(graph main(%x: f32[1,seq,8]) {
  %wide = FULLY_CONNECTED(%x, f32[100,8]{1}, _)
  %y = FULLY_CONNECTED(%wide, f32[20,100]{1}, _)
  return %y
})";

TEST(CostReport, TheJsonHasNumbersOrFormulas) {
  const Sandbox box;
  box.write("m.txt", two_layers);
  const auto subgraph = [&](const std::string& flags) {
    box.ok("m.txt --report r.json " + flags);
    return nlohmann::json::parse(box.read("r.json"))["subgraphs"][0];
  };
  EXPECT_EQ(subgraph("")["cost"].dump(),
            R"({"macs":"2800*seq","peak_bytes":"480*seq","weight_bytes":11200})");
  EXPECT_EQ(subgraph("--input_shapes [1,3,8]")["operators"][0]["cost"].dump(),
            R"({"macs":2400,"peak_bytes":1296,"weight_bytes":3200})");
}

TEST(CostReport, TheSummaryTakesAnyNumberOfLines) {
  Model model = Model::from_bytes(std::string(two_layers));
  EXPECT_EQ(model.report(ReportKind::summary, SIZE_MAX), model.report(ReportKind::summary));
}

TEST(CostReport, TheSummaryRanksOperatorsAndTensors) {
  const Sandbox box;
  box.write("m.txt", two_layers);
  EXPECT_THAT(box.ok("m.txt --input_shapes [1,3,8] --report -"), testing::HasSubstr(R"(Cost
  multiply-accumulates  8,400
  weight bytes          11,200
  peak bytes            1,440
Most multiply-accumulates
  6,000 (71%)  FULLY_CONNECTED #1 'y'
  2,400 (29%)  FULLY_CONNECTED #0 'wide'
Bytes alive at the peak, in FULLY_CONNECTED #1
  1,200  'wide' f32[3,100]
  240    'y' f32[3,20]
)"));
}

}  // namespace
}  // namespace shaper::test
