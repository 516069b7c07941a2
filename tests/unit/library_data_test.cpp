// The library's typed arguments, and what it tells as data.

#include <gmock/gmock.h>

#include "circle_shaper/model.h"

namespace shaper::data_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr const char* pooled = R"(
graph main(%x: f32[1,8,8,4], %y: f32[1,8,8,4]) {
  %sum = ADD(%x, %y)
  %deep = SPACE_TO_DEPTH(%sum) {block_size=2}
  %dense = FULLY_CONNECTED(%deep, f32[5,16]{noise}, _)
  return %dense
}
signature run = main(left=%x, right=%y) -> (scores=%dense))";

Model with_free_sizes() {
  Model model = Model::from_bytes(pooled);
  model.set_input_shapes_to({{"left", {1, "h", "w", 4}}, {"y", {1, "h", "v", 4}}});
  return model;
}

Location location_of_failure(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.location();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

TEST(LibraryData, TypedShapesTakeAnyName) {
  Model model = Model::from_bytes(
      R"(graph main(%0 " a:[1],b": f32[2,3]) { %y = RESHAPE(%0, i32[6]) return %y })");
  model.resize_to({{" a:[1],b", {2, 5}}});
  EXPECT_EQ(model.outputs().at(0).shape_text(), "[10]");
  EXPECT_THROW(model.resize_to({{"", {2, -7}}}), UsageError);
  EXPECT_THROW(model.resize_to({{"", {2, "a b"}}}), UsageError);
  EXPECT_THROW(model.resize_to({}), UsageError);
  EXPECT_THAT(ShapeList("ids:[n,?,0]").shapes.at(0).dimensions,
              ElementsAre(Dimension("n"), Dimension(-1), Dimension(int64_t{0})));
  EXPECT_THROW(ShapeList("ids:[n"), UsageError);
}

TEST(LibraryData, ARefusedResizeLeavesDynamicDimensionsDynamic) {
  Model model = with_free_sizes();
  EXPECT_THROW(model.resize_to({{"x", {1, 4, 4, 9}}, {"y", {1, 4, 4, 9}}}), Error);
  EXPECT_EQ(model.inputs().at(1).shape_text(), "[1,h,v,4]");
  EXPECT_EQ(model.to_bytes(), with_free_sizes().to_bytes());
}

TEST(LibraryData, FormulasGiveWhatNumbersWould) {
  const Size rows = with_free_sizes().outputs().at(0).shape->at(0);
  Model fixed = Model::from_bytes(pooled);
  fixed.set_input_shapes("[1,6,1,4],[1,6,10,4]");
  EXPECT_EQ(rows.evaluate({{"h", 6}, {"w", 1}, {"v", 10}}),
            fixed.outputs().at(0).shape->at(0).number);
  EXPECT_THAT([&] { std::ignore = rows.evaluate({{"w", 1}, {"v", 2}}); },
              ThrowsMessage<UsageError>(HasSubstr("needs a value for h")));
  EXPECT_THROW(std::ignore = rows.evaluate({{"h", 6}, {"w", 4}, {"v", 10}}), UsageError);
  EXPECT_THROW(std::ignore = Size{.formula = "?"}.evaluate({}), UsageError);
  EXPECT_EQ((Size{.formula = "max(a,2,-a//2)"}.evaluate({{"a", -7}})), 3);
}

TEST(LibraryData, RequirementsHoldJustWhereTheModelInfers) {
  const std::vector<RequirementInfo> needs = with_free_sizes().requirements();
  EXPECT_THAT(needs, testing::Contains(testing::Truly([](const RequirementInfo& need) {
                return need.condition == "h % 2 == 0" && need.location.operator_index == 1;
              })));
  Model model = Model::from_bytes(pooled);
  for (int64_t code = 0; code < 64; ++code) {
    const int64_t h = 1 + code % 4;
    const int64_t w = 1 + code / 4 % 4;
    const int64_t v = 1 + code / 16;
    model.set_input_shapes_to({{"", {1, h, w, 4}}, {"", {1, h, v, 4}}});
    if (std::ranges::all_of(
            needs, [&](auto& need) { return need.holds({{"h", h}, {"w", w}, {"v", v}}); })) {
      EXPECT_NO_THROW(model.infer()) << code;
    } else {
      EXPECT_THROW(model.infer(), Error) << code;
    }
  }
}

TEST(LibraryData, TellsSignaturesOperatorsCostAndPlan) {
  Model model = Model::from_bytes(pooled);
  const SignatureInfo signature = model.signatures().at(0);
  EXPECT_EQ(signature.key, "run");
  EXPECT_EQ(signature.inputs.at(1).name, "right");
  EXPECT_EQ(signature.outputs.at(0).tensor, model.tensor("dense"));
  const OperationInfo dense = model.operators().at(2);
  EXPECT_EQ(dense.kind, "FULLY_CONNECTED");
  EXPECT_THAT(dense.inputs, ElementsAre(model.tensor("deep").index, testing::_, std::nullopt));
  EXPECT_EQ(dense.cost.macs.number, 16 * 16 * 5);
  EXPECT_EQ(model.cost().weight_bytes.number, 5 * 16 * 4);
  EXPECT_THROW(model.operators(model.subgraph_count()), UsageError);
  EXPECT_FALSE(model.memory_plan());
  model.plan_memory();
  EXPECT_EQ(model.memory_plan()->bytes, 2 * 1024);
}

TEST(LibraryData, ARefusedAssumptionIsDropped) {
  for (const char* bad : {"h <", "q <= 4", "h < 0", "h == 3"}) {
    Model model = with_free_sizes();
    model.assume(bad);
    model.assume("w == 2");
    EXPECT_THROW(model.infer(), Error) << bad;
    EXPECT_EQ(model.inputs().at(0).shape_text(), "[1,h,2,4]") << bad;
    EXPECT_THAT(model.assumptions(), ElementsAre("w == 2"));
  }
}

TEST(LibraryData, AnAssumptionOutlivesAFaultOfTheShapesUntilItIsRetracted) {
  Model model = Model::from_bytes(pooled);
  model.assume("w == 2");
  model.set_input_shapes("[1,3,w,4],[1,3,w,4]");
  EXPECT_THROW(model.infer(), Error);
  model.set_input_shapes("[1,4,w,4],[1,4,w,4]");
  EXPECT_EQ(model.tensor("sum").shape_text(), "[1,4,2,4]");
  EXPECT_THROW(model.retract("w == 3"), UsageError);
  model.retract("w == 2");
  EXPECT_EQ(model.tensor("sum").shape_text(), "[1,4,w,4]");
  EXPECT_THAT(model.assumptions(), IsEmpty());
}

TEST(LibraryData, ErrorsHaveTheirLocation) {
  Model model = Model::from_bytes(pooled);
  const size_t deep = model.tensor("deep").index;
  const Location baked = location_of_failure([&] { model.resize("[1,7,8,4],[1,7,8,4]"); });
  EXPECT_EQ(baked.operator_kind, "SPACE_TO_DEPTH");
  const Location rank = location_of_failure([&] { model.resize("y:[1]"); });
  EXPECT_EQ(rank.tensor_name, "y");
  EXPECT_FALSE(rank.operator_index);
  model.set_input_shapes("[1,7,8,4],[1,7,8,4]");
  const Location inferred = location_of_failure([&] { model.infer(); });
  EXPECT_EQ(inferred.subgraph, 0);
  EXPECT_EQ(inferred.operator_index, 1);
  EXPECT_EQ(inferred.tensor_index, deep);
  EXPECT_EQ(inferred.tensor_name, "deep");
}

TEST(LibraryData, WhatDoesNotFitItsTargetIsNotWritten) {
  Model model = Model::from_bytes("graph main(%x: f32[?]) { %y = RELU(%x) return %y }");
  model.retarget("micro");
  EXPECT_EQ(model.format(), FileFormat::tflite);
  EXPECT_EQ(location_of_failure([&] { model.to_bytes(); }).tensor_name, "y");
  model.set_input_shapes("[2]");
  EXPECT_THROW(model.to_bytes(FileFormat::circle), UsageError);
  EXPECT_EQ(model.to_bytes().substr(4, 4), "TFL3");
}

}  // namespace
}  // namespace shaper::data_test
