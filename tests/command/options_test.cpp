// The command's options, by task. docs/tasks.md holds further transcripts.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <regex>

#include "tests/support/sandbox.h"

namespace shaper::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Command : public testing::Test {
 protected:
  Command() {
    for (const std::string name : {"classifier.txt", "decoder.txt", "filter.txt", "unet.txt"}) {
      box.write(name, read_file(source_path("res/examples/" + name)));
    }
    box.write("two.txt", R"(
      graph first(%0 "a/b:0": f32[?,2], %s: f32[]) { %x = TANH(%0) return %x }
      graph second(%b: f32[?]) { %y = TILE(%b, i32[2]) return %y }
      signature one = first(in=%0, scale=%s) -> (out=%x)
      signature two = second(in=%b) -> (out=%y)
      metadata OfflineMemoryAllocation = "plan")");
  }

  void expect_failure(const std::string& arguments, int status, const char* message) const {
    const Outcome outcome = box.run(arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_THAT(outcome.out + outcome.err, HasSubstr(message)) << arguments;
  }

  Sandbox box;
};

TEST_F(Command, SaysWhatItDid) {
  EXPECT_EQ(box.ok("unet.txt"), "9 tensors: 4 resolved, 0 corrected, 5 left dynamic\n");
  EXPECT_THAT(box.ok("--version"), testing::MatchesRegex("circle-shaper [0-9.]+\n"));
  EXPECT_THAT(
      box.run("unet.txt --verbose").err,
      AllOf(HasSubstr("trace: DEPTH_TO_SPACE #2 'up' takes f32["), HasSubstr("'up' gives f32[")));
  EXPECT_THAT(box.ok("classifier.txt -O1"), HasSubstr("fuse_activation_function 1"));
}

TEST_F(Command, MistakesAreStatusTwo) {
  expect_failure("", 2, "no input");
  expect_failure("unet.txt --nonsense", 2, "--nonsense");
  expect_failure("a b c", 2, "--output_dir");
  expect_failure("unet.txt --convert_nchw_to_nhwc", 2,
                 "--convert_nchw_to_nhwc is not supported yet");
  expect_failure("unet.txt --input_shapes '[1,2'", 2, "expected [sizes]");
  expect_failure("unet.txt --input_shapes '[1,2.5,2,3]'", 2, "'2.5' is no size");
  expect_failure("unet.txt --input_shapes '[1,2]'", 2, "has rank 4, but got a shape of rank 2");
  expect_failure("decoder.txt --input_shapes '[1,2]'", 2, "has 2 inputs, but got 1 shape");
  expect_failure("decoder.txt --input_shapes 'id:[1,2]'", 2, "'cache' [?,?,16]");
  expect_failure("two.txt --signature three", 2, "'one', 'two'");
  expect_failure("unet.txt --assume 'h<9'", 2, "image_1");
  expect_failure("unet.txt --assume 'image_1<0'", 2, "cannot hold");
  expect_failure("unet.txt --explain down", 2, "'down1'");
}

TEST_F(Command, InputShapesInEverySpelling) {
  for (const std::string shapes : {"[0,2],[]", " a/b:0 : [ 0 , 2 ] ", "in:[0,2], scale:[]"}) {
    EXPECT_THAT(box.ok("two.txt --print --input-shapes '" + shapes + "'"),
                HasSubstr("%x: f32[0,2]"));
  }
  EXPECT_THAT(box.ok("classifier.txt --print --input_shapes='[1,-1,?,3]'"),
              HasSubstr("%image: f32[1,image_1,image_2,3]"));
  EXPECT_THAT(box.ok("two.txt --print --signature two --input_shapes 'in:[n]'"),
              HasSubstr("%y: f32[2*n]"));
  EXPECT_THAT(box.ok("two.txt --print --dynamic_batch_to_single_batch"),
              AllOf(HasSubstr("%x: f32[1,2]"), HasSubstr("%y: f32[2]")));
}

TEST_F(Command, AResizeDropsMemoryPlans) {
  EXPECT_THAT(box.ok("two.txt --print"), HasSubstr("OfflineMemoryAllocation"));
  const Outcome outcome = box.run("two.txt --print --input_shapes 'in:[3,2]'");
  EXPECT_THAT(outcome.out, Not(HasSubstr("OfflineMemoryAllocation")));
  EXPECT_THAT(outcome.err,
              HasSubstr("warning: two.txt: dropped the metadata 'OfflineMemoryAllocation'"));
  EXPECT_THAT(box.run("two.txt --print --input_shapes 'in:[3,2]' --mute_warnings").err,
              Not(HasSubstr("warning")));
}

TEST_F(Command, FreezingAnInputRemovesIt) {
  EXPECT_THAT(box.ok("filter.txt --print --freeze_input 'size=[5, 7]'"),
              AllOf(HasSubstr("%resized: f32[1,5,7,3]"), HasSubstr(R"("size" = i32[5,7])")));
  EXPECT_THAT(box.ok("two.txt --print --freeze_input scale=0.5"),
              HasSubstr("signature one = 0(in=%0) ->"));
  expect_failure("filter.txt --freeze_input size=1,2,3", 2, "cannot hold 3 values");
}

TEST_F(Command, NewOutputsCutTheRestOff) {
  EXPECT_THAT(box.ok("decoder.txt --print --change_outputs keys"),
              AllOf(Not(HasSubstr("RESHAPE")), HasSubstr("-> (heads=%keys)")));
  expect_failure("decoder.txt --change_outputs keys,ids", 2, "has 1 output");
}

TEST_F(Command, TheJsonReportHasItsFields) {
  box.ok("unet.txt --input_shapes '[n,h,8,3]' --report r.json");
  const auto report = nlohmann::json::parse(box.read("r.json"));
  EXPECT_EQ(report["version"], 1);
  EXPECT_EQ(report["subgraphs"][0]["tensors"][1].dump(),
            R"({"index":1,"name":"down1","shape":["n","h//2",4,4],"type":"FLOAT32"})");
  EXPECT_EQ(report["symbols"]["n"].dump(),
            R"({"max":null,"min":0,"origin":"input 'image' axis 0"})");
  EXPECT_EQ(report["requirements"][0]["condition"], "h % 4 == 0");
  EXPECT_EQ(report["requirements"][0]["operator"], "CONCATENATION #3");
}

TEST_F(Command, NamesStayText) {
  box.write(
      "x.txt",
      R"(graph "g\"];" (%0 "a\"\\N\x1b[2J\xff&lt;\n": f32[?]) { %1 "}" = CUSTOM "\x07op"(%0) return %1 })");
  const std::string shown =
      box.ok("x.txt --report r.json --report r.dot --report - --explain '#1'");
  EXPECT_THAT(shown,
              AllOf(HasSubstr(R"(\x1b[2J\xff)"), Not(HasSubstr("\x1b")), Not(HasSubstr("\x07"))));
  EXPECT_EQ(nlohmann::json::parse(box.read("r.json"))["subgraphs"][0]["tensors"][0]["name"],
            "a\"\\N\x1b[2J\xef\xbf\xbd&lt;\n");
  EXPECT_THAT(box.read("r.dot"), HasSubstr(R"(label="a\"\\\\N\\x1b[2J\\xff&amp;lt;\\n)"));
}

TEST_F(Command, AnAnnotationKeepsNamesAndStaysTrue) {
  box.ok("decoder.txt a.circle --annotate --input_shapes '[b,s],[b,past,16]'");
  EXPECT_THAT(box.ok("a.circle --print"), HasSubstr("%heads: f32[b,s+past,4,4]"));
  box.ok("a.circle b.circle --annotate");
  EXPECT_EQ(box.read("a.circle"), box.read("b.circle"));
  box.ok("a.circle c.circle --input_shapes 'ids:[2,1]'");
  EXPECT_THAT(box.read("c.circle"), HasSubstr(R"([2,"past+1",4,4])"));
}

TEST_F(Command, GatesWriteNoModel) {
  expect_failure("unet.txt out.circle --check", 3, "tensor 'down1': stored no shape");
  expect_failure("filter.txt out.circle --require_static", 3, "WHERE #1");
  EXPECT_FALSE(box.has("out.circle"));
  box.ok("unet.txt out.circle");
  box.ok("out.circle --check");
  box.ok("out.circle --require_static --input_shapes '[1,8,8,3]'");
}

TEST_F(Command, ManyModelsGoOnPastABadOne) {
  box.write("bad.circle", "");
  expect_failure("--output_dir out --jobs 3 --require_static bad.circle classifier.txt unet.txt", 1,
                 "3 models: 1 done, 2 failed");
  EXPECT_TRUE(box.has("out/classifier.txt"));
  EXPECT_FALSE(box.has("out/unet.txt"));
  expect_failure("--output_dir out --require_static classifier.txt unet.txt", 3,
                 "2 models: 1 done, 1 failed");
  expect_failure("--output_dir out unet.txt ./unet.txt", 2, "would overwrite each other");
}

TEST_F(Command, AConfigFileGivesOptions) {
  const std::string expected =
      box.ok("decoder.txt -O1 --print --input_shapes '[1,2],[1,3,16]' --assume '1<2'");
  for (const std::string config :
       {"# old line ends\rO1 = true\rprint = true\rinput_shapes = \"[1,2],[1,3,16]\"\n",
        "\xef\xbb\xbf# sizes\r\nO = 1\r\nprint=true\r\ninput-shapes = '[1, 2], [1, 3, 16]'\r\n",
        "O1 = true\nprint = true\ninput_shapes = [\"ids:[1,2]\", \"cache:[1,3,16]\"]"}) {
    box.write("c.toml", config);
    EXPECT_EQ(box.ok("decoder.txt --config c.toml"), expected) << config;
  }
  box.write("c.toml", "stricct = true\n");
  expect_failure("decoder.txt --config c.toml", 2, "stricct");
}

TEST_F(Command, TheManPageHasEveryOption) {
  const std::string known =
      std::regex_replace(read_file(source_path("res/circle-shaper.1")), std::regex(R"(\\-)"), "-") +
      box.ok("--list_rewrites");
  const std::string help = box.ok("--help");
  const std::regex flag("--\\w+");
  for (std::sregex_iterator match(help.begin(), help.end(), flag); match != std::sregex_iterator();
       ++match) {
    EXPECT_NE(known.find(match->str()), std::string::npos) << match->str();
  }
}

}  // namespace
}  // namespace shaper::test
