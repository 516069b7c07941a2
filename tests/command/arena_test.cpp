// The whole arena, and budgets that a model keeps. The differential tests hold the figure for the
// host against TFLite Micro.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "circle_shaper/model.h"
#include "tests/support/sandbox.h"

namespace shaper::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Widens an image and narrows it again, `pairs` times.
std::string widening_layers(int pairs) {
  constexpr std::string_view window = "{padding=SAME, stride_h=1, stride_w=1}";
  std::string text = R"(model tflite graph main(%t0: f32[1,16,16,1]) {
    %wide = f32[16,3,3,1]{noise} %narrow = f32[1,3,3,16]{noise})";
  for (int i = 0; i < pairs; ++i) {
    text += fmt::format(
        "\n%w{0} = CONV_2D(%t{0}, %wide, f32[16]{{0}}) {2} "
        "%t{1} = CONV_2D(%w{0}, %narrow, f32[1]{{0}}) {2}",
        i, i + 1, window);
  }
  return text + fmt::format(" return %t{} }}", pairs);
}

uint64_t least_in(const std::string& refusal) {
  constexpr std::string_view before = "can be is ";
  return std::stoull(refusal.substr(refusal.find(before) + before.size()));
}

class Arena : public testing::Test {
 protected:
  Arena() { box.write("m.txt", widening_layers(1)); }

  nlohmann::json target_after(const std::string& arguments) {
    box.ok(arguments + " --report r.json");
    return nlohmann::json::parse(box.read("r.json"))["target"];
  }

  std::string refusal(const std::string& arguments, int status = 1) {
    const Outcome outcome = box.run(arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    return outcome.err;
  }

  Sandbox box;
};

TEST_F(Arena, ARefusalNamesTheTargetThatABudgetImplies) {
  box.write("two.txt", R"(model tflite
    graph one(%x: f32[4]) { %y = RELU(%x) return %y }
    graph two(%x: f32[4]) { %y = TANH(%x) return %y }
    signature one = one(x=%x) -> (y=%y)
    signature two = two(x=%x) -> (y=%y))");
  EXPECT_THAT(box.run("two.txt --arena_budget 100K").err, HasSubstr("cannot run on micro, for 1"));
}

TEST_F(Arena, EachBuildHasItsOwnFigure) {
  box.write("m.txt", R"(model tflite
    graph main(%x: i8[1,20,20,8] {quantization={scale=[0.5], zero_point=[0]}}) {
      %w {quantization={scale=[0.5], zero_point=[0]}} = i8[1,5,5,8]{noise}
      %b {quantization={scale=[0.25], zero_point=[0]}} = i32[8]{0}
      %y: i8[1,20,20,8] {quantization={scale=[0.5], zero_point=[0]}} = DEPTHWISE_CONV_2D(%x, %w, %b)
          {padding=SAME, stride_h=1, stride_w=1, depth_multiplier=1}
      return %y })");
  const auto target = target_after("m.txt --target micro");
  const auto expect_just_above = [](int figure, int least) {
    EXPECT_THAT(figure - least, AllOf(testing::Ge(0), testing::Le(400))) << least;
  };
  // The least arenas with which real builds run it.
  expect_just_above(target["arena_bytes"]["host64"], 7200);
  expect_just_above(target["arena_bytes"]["arm32"], 6912);
  expect_just_above(target["arena_bytes"]["cmsis_nn"], 7312);
  expect_just_above(target["arena_bytes_cmsis_nn_any"], 19312);
  EXPECT_THAT(box.run("m.txt --arena_budget 10K").err, HasSubstr("with Helium"));
  EXPECT_THAT(refusal("m.txt --arena_budget 10K --arena_for cmsis_nn_any"), HasSubstr("least"));
}

TEST_F(Arena, AnUnknownCustomOperatorLeavesNoFigure) {
  box.write("m.txt", R"(model tflite graph main(%x: i8[4]) {
    %y: i8[4] = CUSTOM "TFLM_DECODE"(%x) return %y })");
  const auto target = target_after("m.txt --target micro");
  EXPECT_TRUE(target["arena_bytes"].is_null());
  EXPECT_THAT(target["arena_unknown"], HasSubstr("TFLM_DECODE"));
  EXPECT_THAT(refusal("m.txt --arena_budget 1M"), HasSubstr("TFLM_DECODE"));
}

TEST_F(Arena, ABadRequestIsAUsageError) {
  EXPECT_THAT(refusal("m.txt --arena_for arm32", 2), HasSubstr("needs --arena_budget"));
  EXPECT_THAT(refusal("m.txt --arena_budget 1M --arena_for avr", 2), HasSubstr("takes host64"));
  EXPECT_THAT(refusal("m.txt --arena_budget 1M --memory_budget 1M", 2), HasSubstr("one budget"));
  EXPECT_THAT(refusal("m.txt --arena_budget 1M --target litert", 2), HasSubstr("target micro"));
}

TEST_F(Arena, TheLeastBudgetIsMetAndNoSmallerOne) {
  for (const std::string_view option : {"--memory_budget", "--arena_for arm32 --arena_budget"}) {
    const auto within = [&](uint64_t bytes) { return fmt::format("m.txt {} {}", option, bytes); };
    const uint64_t least = least_in(refusal(within(1)));
    EXPECT_THAT(box.ok(within(least)), HasSubstr("strips:"));
    EXPECT_THAT(refusal(within(least - 1)), HasSubstr(fmt::format("can be is {}", least)));
  }
}

TEST_F(Arena, StripsThatEnlargeTheWholeArenaGetAWarning) {
  const std::string said = refusal("m.txt --memory_budget 1");
  const auto within = [&](const std::string& bytes) {
    return box.run("m.txt --target micro --memory_budget " + bytes);
  };
  EXPECT_THAT(within(std::to_string(least_in(said))).err, HasSubstr("hint: --arena_budget"));
  const Outcome smaller = within("200K --resize [1,64,64,1]");
  EXPECT_THAT(smaller.out, HasSubstr("strips:"));
  EXPECT_THAT(smaller.err, Not(HasSubstr("hint")));
}

TEST_F(Arena, AFileKeepsItsBudget) {
  EXPECT_THAT(box.ok("m.txt a.tflite --arena_budget 28K --strip"), Not(HasSubstr("strips:")));
  const auto target = target_after("a.tflite b.tflite --resize [1,32,16,1]");
  EXPECT_LE(target["arena_bytes"]["host64"], 28 * 1024);
  EXPECT_THAT(refusal("b.tflite --resize [1,16,16,1]"), HasSubstr("cut into strips"));

  const std::string outgrown = "a.tflite c.tflite --resize [1,128,128,1]";
  const auto names_the_budget = HasSubstr("keeps the budget --arena_budget 28672");
  EXPECT_THAT(refusal(outgrown), names_the_budget);
  EXPECT_THAT(refusal(outgrown + " --plan_memory"), names_the_budget);
  EXPECT_THAT(refusal("a.tflite c.circle --target onert"), names_the_budget);
  EXPECT_FALSE(box.has("c.tflite"));
  box.ok(outgrown + " --arena_budget 2M");
  EXPECT_THAT(box.read("c.tflite"), HasSubstr("--arena_budget 2097152"));
  box.ok(outgrown + " --drop_budget");
  EXPECT_THAT(box.read("c.tflite"), Not(HasSubstr("budget")));
  box.ok("a.tflite c.circle --drop_budget");
}

TEST_F(Arena, TheLibraryMeetsAKeptBudgetWhenItSaves) {
  Model planned = Model::from_bytes(widening_layers(1));
  planned.fit_arena(uint64_t{24} * 1024, "arm32");
  Model model = Model::from_bytes(planned.to_bytes());
  Model outgrown = model.copy();

  model.resize("[1,32,16,1]");
  const auto promised = model.arena().value_or(ArenaInfo{}).arm32;
  EXPECT_LE(promised.value_or(UINT64_MAX), 24U * 1024);
  EXPECT_EQ(Model::from_bytes(model.to_bytes()).arena().value_or(ArenaInfo{}).arm32, promised);

  outgrown.resize("[1,128,128,1]");
  EXPECT_THROW(outgrown.to_bytes(), Error);
  outgrown.drop_budget();
  EXPECT_NO_THROW(outgrown.to_bytes());
}

TEST_F(Arena, ADamagedBudgetIsRefusedUntilItIsDropped) {
  box.ok("m.txt a.tflite --memory_budget 99999");
  std::string file = box.read("a.tflite");
  box.write("a.tflite", file.replace(file.find("99999"), 5, "-9999"));
  EXPECT_THAT(refusal("a.tflite --resize [1,8,8,1]"), HasSubstr("no budget that can be read"));
  box.ok("a.tflite --resize [1,8,8,1] --drop_budget");
}

TEST_F(Arena, StripsAreNotCutEverywhereInAHugeModel) {
  box.write("m.txt", widening_layers(501));
  EXPECT_THAT(refusal("m.txt --memory_budget 16K"), HasSubstr("over 1000 operators"));
}

}  // namespace
}  // namespace shaper::test
