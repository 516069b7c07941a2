#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>
#include <random>

#include "circle_shaper/model.h"
#include "ir/support/diagnostics.h"
#include "tests/support/sandbox.h"

namespace shaper {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* branches = R"(
graph main(%a: f32[1,8], %b: f32[1,8], %size: i32[2]) {
  %a1 = TANH(%a)
  %mean = MEAN(%a1, i32[0])
  %a2 = RELU(%mean)
  %b1 = TANH(%b)
  %filled = FILL(%size, f32(0))
  return %a2, %b1, %filled
})";

TEST(Library, TellsANodesShape) {
  Model model = Model::from_bytes(branches);
  EXPECT_EQ(model.results(1).at(0).shape_text(), "[8]");
  EXPECT_EQ(model.tensor("b1").shape->at(1).number, 8);
  EXPECT_EQ(model.tensor("filled").type, "FLOAT32");
  EXPECT_THROW(model.results(99), UsageError);
}

TEST(Library, CompilesAsTheCommandDoes) {
  Model model = Model::from_bytes(branches);
  model.compile(
      {.input_shapes = {"[1,8],[n,8],[2]"}, .freeze_input = {"size=[2,3]"}, .assume = {"n==5"}});
  EXPECT_EQ(model.tensor("b1").shape_text(), "[5,8]");
  EXPECT_EQ(model.tensor("filled").shape_text(), "[2,3]");
}

TEST(Library, JoinsAndDescribes) {
  Model model =
      Model::from_bytes("graph main(%x: f32[1,2,2,3]) { %y = MEAN(%x, i32[1,2]) return %y }");
  model.normalize({{1, 2, 3}, {4}});
  model.set_labels(std::vector<std::string>{"red", "green", "blue"});
  EXPECT_THAT(model.prepend("camera"),
              testing::ElementsAre("input 'frame': u8[1,height,width,3], scale 1, zero point 0"));
  Part twice("twice", {{"factor", "2"}});
  twice.contents = "graph g(%a: f32, %factor: f32[]) { %b = MUL(%a, %factor) return %b }";
  model.append(twice, "y=a");
  model.append("top_k:k=2");
  model.add_signature({"other", twice});
  model.set_options({"MEAN:keep_dims=true"});

  Model saved = Model::from_bytes(model.to_bytes(FileFormat::tflite));
  EXPECT_EQ(saved.outputs().at(1).shape_text(), "[1,1,1,2]");
  EXPECT_EQ(saved.signatures().at(1).key, "other");
  EXPECT_EQ(saved.attached_files().at("labels.txt"), "red\ngreen\nblue\n");
  EXPECT_THAT(saved.metadata(), HasSubstr(R"("mean":[0.0],"std":[1.0])"));
  EXPECT_THAT(saved.metadata(), HasSubstr("TENSOR_VALUE_LABELS"));
}

TEST(Library, InfersAVariableThatAJoinAdds) {
  Model model = Model::from_bytes("graph main(%x: f32[4]) { %y = NEG(%x) return %y }");
  Part memory("memory");
  memory.contents = R"(graph g(%a: f32[n]) {
    %h: resource[] = VAR_HANDLE() {shared_name="last"}
    ASSIGN_VARIABLE(%h, %a)
    %kept: f32[?] = READ_VARIABLE(%h)
    return %kept })";
  model.append(memory);
  EXPECT_EQ(model.tensor("kept").shape_text(), "[4]");
}

TEST(Library, GivenSizesFollowTheirInputsThroughAnEdit) {
  Model model =
      Model::from_bytes("graph main(%0 \"x\": f32[2]) { %y = TANH(%0) %z = EXP(%y) return %z }");
  model.set_input_shapes("[n]");
  model.change_outputs({"y"});
  model.rewrite({.o1 = true});
  EXPECT_EQ(model.outputs().at(0).shape_text(), "[n]");
}

// Tests and fuzzers take an Error for a refusal, and so must not catch this.
TEST(Library, ABugIsNoError) {
  static_assert(!std::is_base_of_v<Error, CompilerBug>);
  Model model = Model::from_bytes(R"(graph main(%x: f32[2]) { %y = CUSTOM "Mine"(%x) return %y })");
  model.register_rule("Mine", [](CustomCall&) { self_check("a pass", [] { fail("a cycle"); }); });
  EXPECT_THAT([&] { model.infer(); },
              ThrowsMessage<CompilerBug>(HasSubstr("internal error: a pass broke the graph")));
}

TEST(Library, VisitsOnlyWhatAChangeReaches) {
  Model model = Model::from_bytes(branches);
  EXPECT_GE(model.infer(), 5);
  model.set_input_shape("b", {4, 8});
  EXPECT_EQ(model.infer(), 1);
  model.set_input_shape("a", {-1, 8});
  EXPECT_EQ(model.tensor("a1").shape_text(), "[a_0,8]");
  model.infer();
  model.set_input_shape("a", {2, 8});
  model.infer();
  model.set_input_shape("a", {3, 8});
  EXPECT_EQ(model.infer(), 2);
  EXPECT_EQ(model.infer(), 0);
}

TEST(Library, InputValuesSteerShapesForOneRun) {
  Model model = Model::from_bytes(branches);
  model.set_input_values("size", std::vector<int64_t>{3, 5});
  EXPECT_EQ(model.tensor("filled").shape_text(), "[3,5]");
  EXPECT_THAT([&] { model.save("/dev/null"); },
              ThrowsMessage<UsageError>(HasSubstr("for one run")));
  model.set_input_values("size", std::nullopt);
  EXPECT_EQ(model.tensor("filled").shape_text(), "[size_value0,size_value1]");
}

constexpr const char* tangled = R"(
graph main(%x: f32[1,8,8,2], %y: f32[1,8,8,2], %k: i32[]) {
  %pool = MAX_POOL_2D(%x) {padding=SAME, stride_h=2, stride_w=2, filter_height=2, filter_width=2}
  %positive = GREATER(%pool, f32(0))
  %found = WHERE(%positive)
  %few = STRIDED_SLICE(%found, i32[0], i32[40], i32[1])
  %deep = SPACE_TO_DEPTH(%y) {block_size=2}
  %joined = CONCATENATION(%pool, %deep) {axis=3}
  %odd: f32[1,4] = CUSTOM "Mystery"(%pool)
  %i, %limit, %grown = WHILE(i32(0), %k, %joined) {cond_subgraph_index=less, body_subgraph_index=grow}
  %range = RANGE(i32(0), %k, i32(2))
  return %few, %grown, %odd, %range
}
graph less(%i: i32, %limit: i32, %v: f32) {
  %go = LESS(%i, %limit)
  return %go
}
graph grow(%i: i32, %limit: i32, %v: f32) {
  %next = ADD(%i, i32(1))
  %more = PAD(%v, i32[4,2]{0,0,1,0,0,0,0,0})
  return %next, %limit, %more
})";

std::string answer(Model& model) {
  try {
    return model.report(ReportKind::json);
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Library, AfterAnyChangesTheAnswerIsAFreshRuns) {
  const std::vector<std::string> shapes{"[1,8,8,2]", "[2,8,8,2]", "[n,8,8,2]", "[?,h,8,2]",
                                        "[n,h,w,2]", "[2,?,?,2]", "[1,7,8,2]", "[m,w,h,2]"};
  std::mt19937 random(1);  // NOLINT(*-seed, cert-*): the same cases on every run.
  Model model = Model::from_bytes(tangled);
  std::array<std::string, 2> given{shapes[0], shapes[0]};
  std::optional<std::vector<int64_t>> trips;
  size_t sound = 0;
  for (int round = 0; round < 400; ++round) {
    if (const size_t which = random() % 3; which < 2) {
      given.at(which) = shapes[random() % shapes.size()];
      model.set_input_shapes((which == 0 ? "x:" : "y:") + given.at(which));
    } else {
      trips = random() % 2 == 0 ? std::nullopt
                                : std::optional(std::vector{static_cast<int64_t>(random() % 4)});
      model.set_input_values("k", trips);
    }
    Model fresh = Model::from_bytes(tangled);
    fresh.set_input_shapes("x:" + given[0] + ",y:" + given[1]);
    fresh.set_input_values("k", trips);
    const std::string expected = answer(fresh);
    ASSERT_EQ(answer(model), expected) << "round " << round << ": " << given[0] << given[1];
    sound += expected.starts_with("{") ? 1U : 0U;
  }
  EXPECT_GT(sound, 200);
}

constexpr const char* with_callees = R"(
graph main(%a: f32[1,2], %b: f32[1,2], %c: f32[1,2], %flag: bool[]) {
  %a1 = CALL(%a) {subgraph=outer}
  %b1 = IF(%flag, %b) {then_subgraph_index=inner, else_subgraph_index=doubled}
  %c1 = CALL(%c) {subgraph=apart}
  return %a1, %b1, %c1
}
graph outer(%x: f32) { %y = CALL(%x) {subgraph=inner} return %y }
graph inner(%x: f32) { %y = TANH(%x) return %y }
graph doubled(%x: f32) { %y = CONCATENATION(%x, %x) return %y }
graph apart(%x: f32[1,2]) { %y = RELU(%x) return %y }
signature whole = 0(a=%a, b=%b, c=%c) -> (a1=%a1)
signature part = 4(x=%x) -> (y=%y))";

TEST(Library, VisitsOnlyTheSubgraphsThatAChangeReaches) {
  Model model = Model::from_bytes(with_callees);
  model.set_input_shape("a", {2, 2});
  model.infer();
  model.set_input_shape("c", {3, 2});
  // The CALL, and the RELU once for that call and once for the join with its signature.
  EXPECT_EQ(model.infer(), 3);
  model.select_signature("part");
  model.set_input_shape("x", {3, 2});
  EXPECT_EQ(model.infer(), 1);
  EXPECT_EQ(model.outputs().at(0).shape_text(), "[3,2]");
}

TEST(Library, AfterAnyChangesSubgraphsHaveAFreshRunsShapes) {
  const std::vector<std::string> shapes{"[1,2]", "[3,2]", "[n,2]", "[?,2]", "[n,m]", "[m,?]"};
  const auto resize = [](Model& model, const std::string& input, const std::string& shape) {
    model.select_signature(input == "x" ? "part" : "whole");
    model.set_input_shapes(input + ":" + shape);
  };
  std::mt19937 random(1);  // NOLINT(*-seed, cert-*): the same cases on every run.
  Model model = Model::from_bytes(with_callees);
  std::map<std::string, std::string> given;
  for (int round = 0; round < 400; ++round) {
    const std::string input(1, std::string_view("abcx")[random() % 4]);
    resize(model, input, given[input] = shapes[random() % shapes.size()]);
    Model fresh = Model::from_bytes(with_callees);
    for (const auto& [name, shape] : given) resize(fresh, name, shape);
    ASSERT_EQ(model.report(ReportKind::json), fresh.report(ReportKind::json)) << "round " << round;
  }
}

TEST(Library, NamesAreFoundAfterEachEdit) {
  Model model = Model::from_bytes(R"(graph(%size: i32[1], %x: f32[2]) {
    %dead = TANH(%x) %y = TILE(%x, %size) return %y })");
  EXPECT_EQ(model.tensor("y").index, 3);
  model.freeze_input("size", "3");
  EXPECT_THROW(model.set_input_shape("size", {1}), UsageError);
  model.rewrite({.o1 = true});
  EXPECT_EQ(model.tensor("y").index, 2);
  EXPECT_THROW(model.tensor("dead"), UsageError);
}

TEST(Library, EachEntryKeepsANameThatOthersUse) {
  std::string text;
  for (int graph = 0; graph < 50; ++graph) text += "graph(%x: f32[n]) { return %x }";
  Model model = Model::from_bytes(text);
  EXPECT_EQ(model.tensors(2).at(0).shape_text(), "[n]");
  EXPECT_EQ(model.tensors(49).at(0).shape_text(), "[n]");
}

TEST(Library, ACustomRuleGetsFormulasAndMakesRequirements) {
  Model model =
      Model::from_bytes(R"(graph main(%x: f32[n,m]) { %y = CUSTOM "Scale"(%x) {by=3} return %y })");
  model.register_rule("Scale", [](CustomCall& call) {
    const Extents shape = *call.shape(0);
    call.require_equal(shape[0], shape[1], "it takes a square");
    call.set_shape(0, {shape[1] * *call.option("by"), Extent::unknown()});
  });
  EXPECT_EQ(model.tensor("y").shape_text(), "[3*n,scale0_1]");
  model.set_input_shapes("[2,3]");
  EXPECT_THAT([&] { model.infer(); },
              ThrowsMessage<Error>(HasSubstr("Scale #0 'y': it takes a square")));
}

TEST(Library, DeeplyNestedLoopsTakeFewVisits) {
  constexpr size_t depth = 60;
  std::string text;
  for (size_t level = 0; level < depth; ++level) {
    text += fmt::format(R"(graph(%go: bool[], %x: f32[1,2]) {{
      %on, %y = WHILE(%go, %x) {{cond_subgraph_index={}, body_subgraph_index={}}}
      return %go, %y }})",
                        depth + 1, level + 1);
  }
  Model model = Model::from_bytes(text + R"(
    graph(%go: bool, %x: f32) { %y = CONCATENATION(%x, %x) return %go, %y }
    graph(%go: bool, %x: f32) { return %go })");
  EXPECT_LT(model.infer(), 8 * depth);
  EXPECT_EQ(model.tensor("y").shape_text(), "[while0_t3_0,2]");
}

TEST(Library, EditsFollowEachOther) {
  Model model = Model::load(test::source_path("res/examples/classifier.txt"));
  EXPECT_FALSE(model.rewrite({.o1 = true}).empty());
  model.rebatch("n");
  model.set_input_shape("image", {5, 32, 32, 3});
  EXPECT_EQ(model.outputs().at(0).shape_text(), "[5,10]");
  EXPECT_THROW(model.rewrite({.names = {"no_such_rewrite"}}), UsageError);
}

}  // namespace
}  // namespace shaper
