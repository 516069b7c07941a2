// Memory plans and budgets. differential.memory checks them on TFLite Micro.

#include <gmock/gmock.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "importers/import.h"
#include "ir/support/diagnostics.h"
#include "passes/infer/inference.h"
#include "passes/memory/plan_check.h"
#include "tests/support/sandbox.h"

namespace shaper::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// Stored like this, both wide tensors are alive at once.
constexpr std::string_view two_branches = R"(model tflite
  graph main(%x: f32[1,4]) {
    %a = FULLY_CONNECTED(%x, f32[256,4]{noise}, _)
    %b = FULLY_CONNECTED(%x, f32[256,4]{noise}, _)
    %c = FULLY_CONNECTED(%a, f32[4,256]{noise}, _)
    %d = FULLY_CONNECTED(%b, f32[4,256]{noise}, _)
    %y = ADD(%c, %d)
    return %y })";

class Memory : public testing::Test {
 protected:
  nlohmann::json plan_of(std::string_view text, const std::string& flags = "--plan_memory") {
    box.write("m.txt", text);
    box.ok("m.txt out.tflite --report r.json " + flags);
    return nlohmann::json::parse(box.read("r.json"))["memory_plan"];
  }

  Sandbox box;
};

TEST_F(Memory, OneBranchEndsBeforeTheNextStarts) {
  const auto plan = plan_of(two_branches);
  EXPECT_EQ(plan["unplanned_bytes"], 2 * 1024 + 16);
  EXPECT_EQ(plan["bytes"], 1024 + 2 * 16);
  EXPECT_EQ(plan["lower_bound"], plan["bytes"]);
  const std::string first = box.read("out.tflite");
  EXPECT_THAT(box.ok("m.txt out.tflite --plan_memory"), HasSubstr("memory plan: 1056 bytes"));
  EXPECT_EQ(box.read("out.tflite"), first);
}

TEST_F(Memory, ControlDependenciesKeepTheirOrder) {
  // Operator 1 before 2, and 0 before 3.
  const std::string edges = R"( metadata model_control_dependencies = x"01010202040006")";
  EXPECT_GT(plan_of(std::string(two_branches) + edges)["bytes"], 2 * 1024);
}

TEST_F(Memory, EffectsKeepTheirOrder) {
  box.write("m.txt", R"(graph main(%x: f32[4]) {
    %a = RANDOM_UNIFORM(i32[256]) %b = RANDOM_STANDARD_NORMAL(i32[1024])
    %d = SUM(%b, i32[0]) %c = MUL(%a, %d) %y = SUM(%c, i32[0]) return %y, %x })");
  const std::string text = box.ok("m.txt out.tflite --plan_memory --print");
  EXPECT_LT(text.find("RANDOM_UNIFORM"), text.find("RANDOM_STANDARD_NORMAL"));
}

TEST_F(Memory, OnlyWhatNothingElseNeedsIsOverwritten) {
  const std::string chain = R"(graph main(%x: f32[64]) {
    %a = TANH(%x) %v = RESHAPE(%a, i32[8,8]) %b = ABS(%v) return %b)";
  EXPECT_EQ(plan_of(chain + "}")["bytes"], 256);
  EXPECT_EQ(plan_of(chain + ", %a }")["bytes"], 512);
  EXPECT_EQ(plan_of(chain + ", %a, %x }")["bytes"], 768);
}

TEST_F(Memory, AnEditPlansAgain) {
  plan_of(two_branches);
  box.ok("out.tflite big.tflite --input_shapes [2,4] --report r.json");
  EXPECT_EQ(nlohmann::json::parse(box.read("r.json"))["memory_plan"]["bytes"], 2 * 1056);
  EXPECT_THAT(box.ok("big.tflite --print"), HasSubstr("OfflineMemoryAllocation"));
  box.ok("big.tflite big.circle");
  EXPECT_THAT(box.read("big.circle"), HasSubstr("ONE_execution_plan_table"));
  const Outcome dynamic = box.run("out.tflite --input_shapes [n,4] --print");
  EXPECT_THAT(dynamic.err, HasSubstr("dropped the metadata 'OfflineMemoryAllocation'"));
  EXPECT_THAT(dynamic.out, Not(HasSubstr("OfflineMemoryAllocation")));
}

TEST_F(Memory, CircleGetsAnEntryForEachNodeOfLuci) {
  box.write("m.txt",
            "graph main(%x: f32[1,4]) { %y = FULLY_CONNECTED(%x, f32[8,4]{noise}, _) return %y }");
  box.ok("m.txt out.circle --plan_memory");
  const auto module = import_model(Source::open(box.path("out.circle")), {});
  const Bytes table = module->data(module->find_metadata("ONE_execution_plan_table")->buffer);
  std::vector<uint32_t> words(table.size() / sizeof(uint32_t));
  std::memcpy(words.data(), table.data(), table.size());
  EXPECT_THAT(words, ElementsAre(5,             // Each has an id, a length, a turn and an offset:
                                 0, 2, 0, 32,   // the input,
                                 1, 2, 1, 48,   // the weights,
                                 2, 2, 2, 176,  // the omitted bias,
                                 3, 2, 3, 0,    // the operator
                                 4, 2, 4, 0));  // and the output.
}

TEST_F(Memory, WhatCannotBePlannedIsNamed) {
  box.write("m.txt", "graph main(%x: f32[1,n]) { %y = TANH(%x) return %y }");
  EXPECT_THAT(box.run("m.txt --plan_memory").err, HasSubstr("but tensor 'x' is f32[1,n]"));
  EXPECT_THAT(box.ok("m.txt --memory_budget 2K"), HasSubstr("n <= 256"));
  EXPECT_EQ(box.run("m.txt --memory_budget 2K --plan_memory").status, 1);
  EXPECT_EQ(box.run("m.txt --memory_budget lots").status, 2);
  EXPECT_EQ(box.run("m.txt --memory_budget=-5").status, 2);

  const Outcome outcome = box.run("m.txt out.tflite --input_shapes [1,1000] --memory_budget 2K");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("the least that can be is 4000"), HasSubstr("input 'x'")));
  EXPECT_FALSE(box.has("out.tflite"));
}

TEST(PlanCheck, FindsATensorThatIsOverwrittenTooEarly) {
  const auto module = import_model(std::make_unique<Source>(R"(graph main(%x: f32[2,2]) {
    %a = TANH(%x) %b = TRANSPOSE(%a, i32[1,0]) %y = ADD(%b, %a) return %y })"),
                                   {});
  GivenSizes given(*module);
  const Listener silent;
  Inference(*module, given, {}, silent).run();
  const auto check = [&](std::map<std::string_view, uint64_t> by_name) {
    memory::Offsets offsets;
    for (const ValueId id : module->graphs[0].value_ids()) {
      const std::string_view name = module->graphs[0][id].name;
      if (by_name.contains(name)) offsets.set({GraphId(0), id}, by_name[name]);
    }
    memory::check_plan(*module, offsets);
  };
  check({{"x", 0}, {"a", 0}, {"b", 16}, {"y", 0}});
  EXPECT_THROW(check({{"x", 0}, {"a", 0}, {"b", 0}, {"y", 16}}), InternalError);
  EXPECT_THROW(check({{"x", 0}, {"a", 8}, {"b", 32}, {"y", 48}}), InternalError);
  EXPECT_THROW(check({{"x", 0}, {"a", 16}, {"b", 28}, {"y", 48}}), InternalError);
}

}  // namespace
}  // namespace shaper::test
