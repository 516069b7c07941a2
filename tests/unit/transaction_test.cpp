// What a Model is safe from: failed edits, its file, and its copies.

#include <gmock/gmock.h>

#include "circle_shaper/model.h"
#include "tests/support/sandbox.h"

namespace shaper::transaction_test {
namespace {

Model classifier(const Settings& settings = {}) {
  return Model::load(test::source_path("res/examples/classifier.txt"), settings);
}

void expect_untouched(Model& model) {
  Model untouched = classifier();
  EXPECT_EQ(model.differences(), untouched.differences());
  EXPECT_EQ(model.report(ReportKind::json), untouched.report(ReportKind::json));
  EXPECT_EQ(model.to_bytes(), untouched.to_bytes());
}

Pipeline every_step() {
  return {.change_outputs = {"flat"},
          .rebatch = 2,
          .rewrites = {.o2 = true},
          .target = "micro",
          .rename = {"pixels=x"},
          .strip = true,
          .annotate = true,
          .plan_memory = true,
          .prepend = {"normalize:mean=1,std=2"},
          .append = {"softmax"},
          .set_option = {"SOFTMAX:beta=2"},
          .normalize = "0/1"};
}

TEST(Transaction, ALateRefusalUndoesEveryStep) {
  Model model = classifier();
  Pipeline pipeline = every_step();
  pipeline.memory_budget = 100;
  EXPECT_THROW(model.compile(pipeline), Error);
  expect_untouched(model);
}

TEST(Transaction, AnInterruptAtAnyPointUndoesEveryStep) {
  struct Interrupt {};
  std::optional<size_t> calls_left;
  const auto count_down = [&](std::string_view, size_t, size_t) {
    if (calls_left && (*calls_left)-- == 0) throw Interrupt{};  // NOLINT(*-exception-baseclass)
  };
  Model model = classifier({.on_progress = count_down});
  size_t calls = 0;
  for (;; calls += 3) {
    calls_left = calls;
    try {
      model.compile(every_step());
      break;
    } catch (const Interrupt&) {
      calls_left.reset();
      expect_untouched(model);
    }
  }
  calls_left.reset();
  EXPECT_GT(calls, 20);
  Model at_once = classifier();
  at_once.compile(every_step());
  EXPECT_EQ(model.to_bytes(), at_once.to_bytes());
}

TEST(Transaction, SeveralCallsMakeOneEdit) {
  Model model = classifier();
  const auto edits = [&] {
    model.rebatch("4");
    model.rename({"none=x"});
  };
  EXPECT_THROW(model.transact(edits), UsageError);
  expect_untouched(model);
}

TEST(Transaction, ARefusedAssumptionFailsOnlyOneEdit) {
  Model model = classifier();
  model.assume("none < 4");
  EXPECT_THROW(model.rewrite({.o1 = true}), UsageError);
  expect_untouched(model);
}

TEST(Transaction, GivingSizesKeepsInferenceIncremental) {
  Model model = Model::from_bytes(
      "graph(%a: f32[2], %b: f32[2]) { %x = TANH(%a) %y = EXP(%x) %z = EXP(%b) return %y, %z }");
  model.set_input_shapes("a:[3]");
  model.infer();
  model.compile({.input_shapes = {"b:[3]"}});
  EXPECT_EQ(model.infer(), 1);
}

TEST(Transaction, AModelOutlivesItsFileAndItsOriginal) {
  const test::Sandbox box;
  const std::string bytes = classifier().to_bytes();
  box.write("m.circle", bytes);
  std::optional<Model> original = Model::load(box.path("m.circle"));
  box.write("m.circle", "");
  Model copy = original->copy();
  original->rebatch("3");
  original.reset();
  EXPECT_EQ(copy.to_bytes(), bytes);
}

}  // namespace
}  // namespace shaper::transaction_test
