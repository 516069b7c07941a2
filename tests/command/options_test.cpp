// The command's options, by task. The manual holds further transcripts.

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
  expect_failure("unet.txt --input_shapes '[1,2'", 2, "expected [sizes]");
  expect_failure("unet.txt --input_shapes '[1,2.5,2,3]'", 2, "'2.5' is not a dimension");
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

TEST_F(Command, ADynamicShapeDropsTheMemoryPlan) {
  EXPECT_THAT(box.ok("two.txt --print"), HasSubstr("OfflineMemoryAllocation"));
  const Outcome outcome = box.run("two.txt --print --input_shapes 'in:[n,3]'");
  EXPECT_THAT(outcome.out, Not(HasSubstr("OfflineMemoryAllocation")));
  EXPECT_THAT(outcome.err,
              HasSubstr("warning: two.txt: dropped the metadata 'OfflineMemoryAllocation'"));
  EXPECT_THAT(box.run("two.txt --print --input_shapes 'in:[n,3]' --mute_warnings").err,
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

TEST_F(Command, ConfigValuesInEverySpelling) {
  box.write("m.txt",
            R"(graph main(%0 "a#1": f32[?], %1 "b\\t": f32[?]) { %y = ADD(%0, %1) return %y })");
  const std::string expected = box.ok("m.txt --print --input_shapes '[n],[n]' --assume 'n==3'");
  for (const std::string config : {
           "print\ninput_shapes = \"a#1:[3], b\\t:[3]\"  # both\n",
           "print = on\ninput_shapes = [  # sizes\n  \"a#1:[3]\", # one]\n\n  'b\\t:[3]',\n]\n",
           "print = 1\ninput_shapes = \"a#1:[3]\", \"#1:[3]\"\n",
           "print = true\ninput_shapes = \"\"\"\n[3],\n[3]\"\"\"\n",
           "; INI\n[default]\n\"print\"=yes # c\n\tinput-shapes=`[n],[n]`\nassume = n>=3 n<=3\n",
           "assume = [n>=3,\n n<=3]\ninput_shapes='[n],[n]'\nprint=True",
           "assume = n>=3\ninput_shapes='[n],[n]'\nprint\nassume = n<=3",
       }) {
    box.write("c.toml", config);
    EXPECT_THAT(box.ok("m.txt --config c.toml"), HasSubstr("%y: f32[3]")) << config;
  }
  EXPECT_THAT(expected, HasSubstr("%y: f32[3]"));
  box.write("c.toml", "assume = [\"n>1\",\nprint = true\n");
  expect_failure("m.txt --config c.toml", 2, "lacks its ]");
  box.write("c.toml", "explain = \"a#1\" y\n");
  expect_failure("m.txt --config c.toml", 2, "array of strings");
}

TEST_F(Command, ConfigFilesAsPeopleWriteThem) {
  const std::string expected =
      box.ok("classifier.txt -O1 --memory_budget 18432 --rename 'image=a ; b'");
  box.write("c.ini",
            "[options] ; ours\nO1\xc2\xa0=\xc2\xa0true ; fast\nmemory_budget = 18 KB ; the arena\n"
            "input_shapes = image:[1, 32, 32, 3]\nrename = \"image=a ; b\" ; why not\n"
            "output_path = my model.circle\n");
  EXPECT_EQ(box.ok("classifier.txt --config c.ini"), expected);
  EXPECT_THAT(box.ok("'my model.circle' --print"), HasSubstr("a ; b"));
  for (const auto& [config, message] :
       {std::pair{"My settings\r\nO1\r\n", "line 1 of the config file, 'My settings', names no"},
        {"O1\r\n\r\n== Sizes ==\r\n", "line 3 of the config file"},
        {"[debug]\nO1\n[release]\nO2", "line 3 of the config file, '[release]', starts another"},
        {"report = my report.json", "one file or several"}}) {
    box.write("c.ini", config);
    expect_failure("classifier.txt --config c.ini", 2, message);
  }
}

TEST_F(Command, NumbersAreDecimal) {
  expect_failure("classifier.txt --memory_budget 01700", 1, "--memory_budget 1700 cannot be met");
  expect_failure("classifier.txt --memory_budget 09K", 1, "--memory_budget 9216 cannot be met");
  box.ok("classifier.txt --output_dir out --jobs 08");
}

TEST_F(Command, QuestionsAreAnsweredAtShapesThatCannotBeWritten) {
  box.write("m.txt", "graph main(%x: f32[4]) { %y = SLICE(%x, i32[0], i32[4]) return %y }");
  const Outcome outcome = box.run("m.txt --input_shapes '[6]' -O1 --report - --print");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("%y: f32[4]"));
  EXPECT_THAT(outcome.err,
              HasSubstr("warning: m.txt: the new input shapes change what 1 operator"));
  expect_failure("m.txt out.circle --input_shapes '[6]' --report r.json", 1, "--keep_constants");
  EXPECT_TRUE(box.has("r.json"));
  EXPECT_FALSE(box.has("out.circle"));
}

TEST_F(Command, RefusalsNameTheirCause) {
  expect_failure("classifier.txt --rebatch 100000000 --plan_memory", 1, "more than 2 GiB");
  expect_failure("two.txt --target onert", 1, "--keep_signatures");
}

TEST_F(Command, ARewriteCanBeLeftOutAndTheCommandLineWins) {
  const auto fuses = [&](const std::string& config, const std::string& flags) {
    box.write("c.toml", config);
    return box.ok("classifier.txt --config c.toml " + flags).find("fuse_activation_function") !=
           std::string::npos;
  };
  EXPECT_TRUE(fuses("O1", ""));
  EXPECT_FALSE(fuses("O1", "-O0"));
  EXPECT_FALSE(fuses("O = 1", "--O1=false"));
  EXPECT_TRUE(fuses("O1 = false", "-O1"));
  EXPECT_FALSE(fuses("", "-O1 --fuse_activation_function=false"));
  EXPECT_FALSE(fuses("O1\nfuse-activation-function = false", ""));
  EXPECT_TRUE(fuses("fuse_activation_function = false", "--fuse_activation_function"));
  EXPECT_FALSE(fuses("fuse_activation_function = true", "--fuse_activation_function=false"));
  EXPECT_THAT(box.ok("classifier.txt -O1 --fuse_activation_function=false"),
              HasSubstr("fuse_mul_with_conv"));
}

TEST_F(Command, ASignatureScopesNamesAssumptionsAndTheBatch) {
  box.write("m.txt", R"(
    graph first(%a: f32[seq]) { %x = TANH(%a) return %x }
    graph second(%b: f32[seq], %c: f32[?]) { %y = TANH(%b) return %y }
    signature one = first(a=%a) -> (x=%x)
    signature two = second(b=%b, c=%c) -> (y=%y))");
  const auto has = [](const char* x, const char* y) { return AllOf(HasSubstr(x), HasSubstr(y)); };
  EXPECT_THAT(box.ok("m.txt --print"), has("%x: f32[seq]", "%y: f32[seq]"));
  EXPECT_THAT(box.ok("m.txt --print --assume seq==4"), has("%x: f32[4]", "%y: f32[seq]"));
  EXPECT_THAT(box.ok("m.txt --print --signature two --assume seq==4,c_0==2 -O1"),
              has("%x: f32[seq]", "%y: f32[4]"));
  EXPECT_THAT(box.ok("m.txt --print --signature two --dynamic_batch_to_single_batch"),
              has("%x: f32[seq]", "%y: f32[1]"));
  expect_failure("m.txt --signature one --assume g1_c_0==2", 2, "the names are: seq");
  box.ok("m.txt --signature two --assume 'seq<=8' --report r.json");
  const auto report = nlohmann::json::parse(box.read("r.json"));
  EXPECT_TRUE(report["symbols"]["seq"]["max"].is_null());
  EXPECT_EQ(report["symbols"]["seq"]["by_subgraph"][1]["max"], 8);
  EXPECT_EQ(report["requirements"][0]["assumed_for"], 1);
}

TEST_F(Command, AModelCompiledForAnNpuKeepsItsSizes) {
  for (const std::string name : {"ethos-u", "edgetpu-custom-op", "DISPATCH_OP"}) {
    box.write("m.txt",
              "graph main(%x: i8[1,8]) { %y: i8[1,4] = CUSTOM \"" + name + "\"(%x) return %y }");
    expect_failure("m.txt --input_shapes '[1,9]'", 1, name.c_str());
    expect_failure("m.txt --input_shapes '[n,8]'", 1, name.c_str());
    expect_failure("m.txt --rebatch 2", 1, name.c_str());
    EXPECT_EQ(box.run("m.txt --input_shapes '[1,8]'").status, 0);
  }
}

TEST_F(Command, AResizeThatReachesAnOperatorWithoutARuleWarns) {
  box.write(
      "m.txt",
      R"(graph main(%x: f32[2], %z: f32[2]) { %y: f32[2] = CUSTOM "Mine"(%x) return %y, %z })");
  EXPECT_THAT(box.run("m.txt --input_shapes 'x:[3]'").err,
              HasSubstr("Mine #0 'y': the resize reaches"));
  EXPECT_EQ(box.run("m.txt --input_shapes 'z:[3]'").err, "");
}

TEST_F(Command, CheckAsksNoStoredShapeOfAScalar) {
  box.write("m.txt", "graph main(%x: f32[]) { %y = TANH(%x) return %y }");
  box.ok("m.txt --check");
  box.write("m.txt", "graph main(%x: f32[]) { %y: f32[1] = TANH(%x) return %y }");
  expect_failure("m.txt --check", 3, "stored f32[1]");
}

TEST_F(Command, FrozenValuesRespectTheirBrackets) {
  box.write("m.txt",
            "graph main(%x: i32[2,3], %d: i32[?,?]) { %y = ABS(%x) %z = ABS(%d) return %y, %z }");
  for (const std::string values : {"[[1,2,3],[4,5,6]]", "[1,2,3], [4,5,6]", "1,2,3,4,5,6"})
    EXPECT_THAT(box.ok("m.txt --print --freeze_input 'x=" + values + "'"),
                HasSubstr("{1,2,3,4,5,6}"));
  EXPECT_THAT(box.ok("m.txt --print --freeze_input 'd=[[1,2],[3,4],[5,6]]'"),
              HasSubstr("%z: i32[3,2]"));
  expect_failure("m.txt --freeze_input 'x=[[1,2],[3,4],[5,6]]'", 2, "bracketed as [3,2]");
  expect_failure("m.txt --freeze_input 'x=[[1,2,3][4,5,6,7]]'", 2, "expected ',' or ']'");
  expect_failure("m.txt --freeze_input 'x=[[1,2],[3,4,5,6]]'", 2, "differ in length");
  expect_failure("m.txt --freeze_input 'x=[1,2,3,4,5,6'", 2, "expected ',' or ']'");
}

TEST_F(Command, NamesMayHoldCommasAndBrackets) {
  box.write(
      "m.txt",
      R"(graph main(%0 "[a-c]x,*": f32[1,2]) { %1 "p,q" = TANH(%0) %r = EXP(%1) %s = ABS(%r) return %r, %s })");
  EXPECT_THAT(box.ok("m.txt --report - --input_shapes '[a-c]x,*:[None,5]' --change_outputs p,q,r"),
              testing::ContainsRegex("p,q +f32\\[[^,]+,5\\]\n +r "));
  expect_failure("m.txt --change_outputs r,", 2, "name is empty");
  expect_failure("m.txt --input_shapes '[n,2]' --assume 'n%0==0'", 2, "divides by zero");
}

TEST_F(Command, OutputsKeepTheirSignatureNames) {
  box.write("m.txt", R"(graph main(%x: f32[4]) { %a = TANH(%x) %b = EXP(%a) return %a, %b }
                        signature s = main(x=%x) -> (first=%a, second=%b))");
  EXPECT_THAT(box.ok("m.txt --print --change_outputs b,a"),
              AllOf(HasSubstr("return %b, %a"), HasSubstr("(first=%a, second=%b)")));
  EXPECT_THAT(box.ok("m.txt --print --change_outputs x,a"), HasSubstr("(first=%a, second=%x)"));
}

TEST_F(Command, AReportOverwritesNoOtherFileOfTheRun) {
  const std::string before = box.read("unet.txt");
  ASSERT_EQ(box.shell("ln unet.txt hard && ln -s out.circle soft").status, 0);
  for (const std::string flags :
       {"--report ./unet.txt", "--report hard", "out.circle --report ./out.circle",
        "out.circle --report soft", "--report r.json --report ./r.json"})
    expect_failure("unet.txt " + flags, 2, "would overwrite");
  EXPECT_EQ(box.read("unet.txt"), before);
  box.ok("unet.txt /dev/null --report /dev/null");
}

TEST_F(Command, MessagesShortenLongNames) {
  box.write("m.txt", "graph main(%x: f32[2]) { %1 \"" + std::string(1884, 'n') +
                         "\": f32[3] = TANH(%x) return %1 }");
  const std::string warning = box.run("m.txt").err;
  EXPECT_THAT(warning, AllOf(HasSubstr("tensor #1 'nnn"), HasSubstr("n...n")));
  EXPECT_LT(warning.size(), 300);
}

TEST_F(Command, TheManPageHasEveryOption) {
  const std::string known =
      std::regex_replace(read_file(source_path("res/circle-shaper.1")), std::regex(R"(\\-)"), "-") +
      box.ok("--list_rewrites");
  const std::string help = box.ok("--help_all");
  const std::regex flag("--\\w+");
  for (std::sregex_iterator match(help.begin(), help.end(), flag); match != std::sregex_iterator();
       ++match) {
    EXPECT_NE(known.find(match->str()), std::string::npos) << match->str();
  }
}

}  // namespace
}  // namespace shaper::test
