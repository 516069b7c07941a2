#include "passes/analysis/cost.h"

#include <gmock/gmock.h>

#include "importers/import.h"
#include "passes/analysis/largest_size.h"
#include "passes/infer/inference.h"

namespace shaper {
namespace {

struct Costed {
  explicit Costed(const std::string& text)
      : module(import_model(std::make_unique<Source>(text), {})) {
    const Listener silent;
    GivenSizes given(*module);
    const InferenceOptions options;
    Inference inference(*module, given, options, silent);
    inference.run();
    findings = inference.findings();
    findings.cost = cost_of(*module);
  }

  [[nodiscard]] const GraphCost& main() const { return findings.cost.graphs[0]; }
  [[nodiscard]] std::string macs() const { return to_string(main().total.macs); }
  [[nodiscard]] std::string peak() const { return to_string(main().total.peak_bytes); }
  [[nodiscard]] std::string largest(uint64_t budget) const {
    return largest_fitting_size(*module, findings, budget);
  }

  std::unique_ptr<Module> module;
  Findings findings;
};

Costed costed(std::string_view inputs, std::string_view body) {
  return Costed(fmt::format("graph main({}) {{\n{}\nreturn %y }}", inputs, body));
}

TEST(Cost, CountsTheMacsOfEachKindOfLayer) {
  struct Layer {
    std::string_view inputs;
    std::string_view body;
    int macs;
  };
  const std::vector<Layer> layers{
      {"%x: f32[2,8,6,3]",
       "%y = CONV_2D(%x, f32[5,3,3,3]{0}, _) {padding=SAME, stride_h=2, stride_w=2}",
       2 * 4 * 3 * 5 * 27},
      {"%x: f32[1,8,8,6]",
       "%y = CONV_2D(%x, f32[4,3,3,3]{0}, _) {padding=VALID, stride_h=1, stride_w=1}", 36 * 4 * 27},
      {"%x: f32[1,8,8,3]",
       "%y = DEPTHWISE_CONV_2D(%x, f32[1,3,3,6]{0}, _) {stride_h=1, stride_w=1, "
       "depth_multiplier=2}",
       64 * 6 * 9},
      {"%x: f32[1,4,4,2]",
       "%y = TRANSPOSE_CONV(i32[1,8,8,5], f32[5,3,3,2]{0}, %x) {stride_h=2, stride_w=2}",
       16 * 2 * 5 * 9},
      {"%x: f32[1,4,4,4,3]",
       "%y = CONV_3D(%x, f32[2,2,2,3,5]{0}, _) {stride_d=1, stride_h=1, stride_w=1}",
       64 * 5 * 8 * 3},
      {"%x: f32[1,2,2,2,3]",
       "%y = CONV_3D_TRANSPOSE(i32[1,4,4,4,5], f32[2,2,2,5,3]{0}, %x) "
       "{stride_d=2, stride_h=2, stride_w=2}",
       8 * 3 * 8 * 5},
      {"%x: f32[2,3,4]", "%y = FULLY_CONNECTED(%x, f32[7,12]{0}, _)", 2 * 7 * 12},
      {"%x: f32[2,1,4,3], %w: f32[5,4,7]", "%y = BATCH_MATMUL(%x, %w) {adjoint_lhs=true}",
       10 * 3 * 7 * 4},
      {"%x: f32[2,8,3], %w: f32[2,3,5]",
       "%y = STABLEHLO_DOT_GENERAL(%x, %w) {lhs_batching_dimensions=[0], "
       "rhs_batching_dimensions=[0], lhs_contracting_dimensions=[2], "
       "rhs_contracting_dimensions=[1]}",
       2 * 8 * 5 * 3},
      {"%x: f32[2,7,3]",
       "%s: f32[2,5] {is_variable=true}\n"
       "%y = UNIDIRECTIONAL_SEQUENCE_RNN(%x, f32[5,3]{0}, f32[5,5]{0}, f32[5]{0}, %s)",
       14 * (15 + 25)},
      {"%x: f32[2,7,3]",
       "%h: f32[2,5] {is_variable=true}\n%c: f32[2,5] {is_variable=true}\n"
       "%w = f32[5,3]{0}\n%r = f32[5,5]{0}\n%b = f32[5]{0}\n"
       "%y = UNIDIRECTIONAL_SEQUENCE_LSTM(%x, %w, %w, %w, %w, %r, %r, %r, %r, _, _, _, "
       "%b, %b, %b, %b, _, _, %h, %c)",
       14 * 4 * (15 + 25)},
      {"%x: f32[6,1,2]", "%y = GRU(%x, f32[12,4]{0}, _, f32[12,2]{0}, _, f32[1,4]{0})",
       6 * (48 + 24)},
      {"%x: f32[6,2]", "%y = MUL(%x, %x)", 0},
  };
  for (const auto& [inputs, body, macs] : layers)
    EXPECT_EQ(costed(inputs, body).macs(), std::to_string(macs)) << body;
}

TEST(Cost, ThePeakHoldsWhatWaitsForALaterOperator) {
  const Costed model = costed("%x: f32[10]", R"(
    %wide = TILE(%x, i32[4])
    %sum = SUM(%wide, i32[0])
    %y = ADD(%x, %sum))");
  std::vector<Dim> alive;
  for (const OperatorCost& cost : model.main().operators) alive.push_back(cost.peak_bytes);
  EXPECT_THAT(alive, testing::ElementsAre(40 + 160, 40 + 160 + 4, 40 + 4 + 40));
  EXPECT_EQ(model.peak(), "204");
  EXPECT_EQ(model.main().peak, NodeId(1));
}

TEST(Cost, ThePeakKeepsOnlyFormulasThatMayBeLargest) {
  const Costed model = costed("%x: f32[s,8]", R"(
    %a = RELU(%x)
    %b = RELU(%a)
    %scores = BATCH_MATMUL(%b, %b) {adjoint_rhs=true}
    %y = SUM(%scores, i32[0]))");
  EXPECT_THAT(model.main().peaks, testing::SizeIs(2));
  EXPECT_EQ(model.peak(), "max(4*s*s+32*s,64*s)");
  EXPECT_EQ(model.macs(), "8*s*s");
}

TEST(Cost, DataDependentSizesGiveTheirBound) {
  EXPECT_EQ(costed("%x: bool[6]", "%y = WHERE(%x)").peak(), "54");
  EXPECT_EQ(costed("%x: bool[n,3]", "%y = WHERE(%x)").peak(), "51*n");
}

TEST(Cost, PackedElementsShareBytesAndStringsAreUnknown) {
  EXPECT_EQ(Costed("graph main(%x: i4[5]) { return %x }").peak(), "3");
  const Costed strings = costed("%x: string[2]", "%n = SHAPE(%x)\n%y = ADD(%n, %n)");
  EXPECT_EQ(strings.peak(), "?");
  EXPECT_EQ(strings.main().operators[1].peak_bytes, 8);
}

TEST(Cost, CallsCountTheirOwnSizesAndSharedWeightsOnce) {
  const Costed model(R"(
    graph main(%flag: bool[], %x: f32[2,4], %z: f32[5,4]) {
      %a = IF(%flag, %x) {then_subgraph_index=once, else_subgraph_index=twice}
      %b = IF(%flag, %z) {then_subgraph_index=once, else_subgraph_index=twice}
      return %a, %b
    }
    graph once(%x: f32[?,4]) { %y = FULLY_CONNECTED(%x, f32[4,4]{@1}, _) return %y }
    graph twice(%x: f32[?,4]) {
      %t = FULLY_CONNECTED(%x, f32[4,4]{@1}, _)
      %y = FULLY_CONNECTED(%t, f32[4,4]{@1}, _)
      return %y
    }
    buffer @1 = x")" +
                     std::string(128, '0') + "\"");
  EXPECT_EQ(model.main().operators[0].macs, 2 * 2 * 16);
  EXPECT_EQ(model.macs(), std::to_string(7 * 2 * 16));
  EXPECT_EQ(model.peak(), std::to_string(1 + 32 + 80 + 80 + 160));
  EXPECT_EQ(model.main().total.weight_bytes, 64);
  EXPECT_EQ(model.findings.cost.weight_bytes, 64);
}

TEST(Cost, ALoopCountsOneTrip) {
  const Costed model(R"(
    graph main(%n: i32[], %x: f32[2,4]) {
      %m, %y = WHILE(%n, %x) {cond_subgraph_index=more, body_subgraph_index=step}
      return %y
    }
    graph more(%n: i32[], %x: f32[2,4]) { %go = LESS(%n, i32(9)) return %go }
    graph step(%n: i32[], %x: f32[2,4]) {
      %m = ADD(%n, i32(1))
      %y = FULLY_CONNECTED(%x, f32[4,4]{1}, _)
      return %m, %y
    })");
  EXPECT_EQ(model.macs(), "32");
  EXPECT_EQ(model.peak(), std::to_string(2 * 36 + 4 + 2 * 32));
}

TEST(Cost, FormulasAgreeWithStaticModels) {
  const auto pyramid = [](std::string_view sizes) {
    std::string body = "%t0 = RELU(%x)\n";
    for (int level = 0, channels = 4; level < 6; ++level, channels *= 2) {
      body +=
          fmt::format("%t{} = CONV_2D(%t{}, f32[{},3,3,{}]{{0}}, _) {{stride_h=2, stride_w=2}}\n",
                      level + 1, level, 2 * channels, channels);
    }
    return costed(fmt::format("%x: f32[{},4]", sizes), body + "%y = RELU(%t6)");
  };
  const Costed dynamic = pyramid("n,h,w");
  for (const std::array<int64_t, 3> sizes :
       {std::array<int64_t, 3>{1, 1, 1}, {2, 3, 5}, {1, 2, 97}, {3, 64, 33}}) {
    const auto evaluate = [&](Dim dim) {
      return substitute(dim, [&](const Symbol& s) { return Dim(sizes.at(s.site.index)); });
    };
    const Costed fixed = pyramid(fmt::to_string(fmt::join(sizes, ",")));
    EXPECT_EQ(to_string(evaluate(dynamic.main().total.macs)), fixed.macs());
    Dim peak = 0;
    for (const Dim each : dynamic.main().peaks) peak = max(peak, evaluate(each));
    EXPECT_EQ(to_string(peak), fixed.peak());
  }
}

TEST(LargestSize, IsTheLastThatFits) {
  // 4*seq*seq + 32*seq bytes.
  const Costed model = costed("%x: f32[seq,8]", "%y = BATCH_MATMUL(%x, %x) {adjoint_rhs=true}");
  EXPECT_EQ(model.largest(43200), "seq <= 100");
  EXPECT_EQ(model.largest(43199), "seq <= 99");
  EXPECT_EQ(model.largest(36), "seq <= 1");
  EXPECT_THAT([&] { return model.largest(35); },
              testing::ThrowsMessage<Fault>(
                  testing::HasSubstr("--memory_budget 35 cannot be met: the peak is 36 bytes")));
}

TEST(LargestSize, IsOneThatTheModelAccepts) {
  // 32*h bytes.
  const Costed blocks = costed("%x: f32[1,h,4,1]", "%y = SPACE_TO_DEPTH(%x) {block_size=4}");
  EXPECT_EQ(blocks.largest(3300), "h <= 100");
  EXPECT_THAT(
      [&] { return blocks.largest(127); },
      testing::ThrowsMessage<Fault>(testing::HasSubstr("128 bytes at the least size, h = 4")));
  const Costed table = costed("%x: f32[n]", "%n = SHAPE(%x)\n%y = SLICE(f32[50]{0}, i32[0], %n)");
  EXPECT_EQ(table.largest(100), "n <= 24");
  EXPECT_EQ(table.largest(UINT64_MAX), "n <= 50, which is every size that the model accepts");
}

TEST(LargestSize, StopsAtTheFirstSizeThatIsTooLarge) {
  // 4*n*(100-n) bytes in the middle, which is small again near 100.
  const Costed model = costed("%x: f32[n,1]", R"(
    %shape = SHAPE(%x)
    %size = SUB(i32[100,2], %shape)
    %rest = FILL(%size, f32(0))
    %y = BATCH_MATMUL(%x, %rest) {adjoint_rhs=true})");
  EXPECT_EQ(model.largest(4000), "n <= 10");
}

TEST(LargestSize, NeedsOneSizeAndAKnownPeak) {
  const auto refuses = [](const std::string& words) {
    return testing::ThrowsMessage<BadRequest>(testing::HasSubstr(words));
  };
  EXPECT_THAT([] { return costed("%x: f32[n,m]", "%y = RELU(%x)").largest(99); },
              refuses("has 2: n, m"));
  EXPECT_THAT([] { return costed("%x: string[n]", "%y = SHAPE(%x)").largest(99); },
              refuses("unknown as a formula in n"));
  EXPECT_THAT([] { return costed("%x: f32[n], %k: i32[1]", "%y = TILE(%x, %k)").largest(99); },
              refuses("without a bound"));
}

}  // namespace
}  // namespace shaper
