// Reading and writing: formats, odd paths, and failures that must leave the old file.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/sandbox.h"

namespace shaper::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* rich = R"(model tflite {version=3, description="all \"fields\""}

graph main(%0 "in\xff\nput": i8[x_0,2] {quantization={min=[-1], max=[1], scale=[0.1], zero_point=[-3]}, shape=[5,2]}) with {debug_metadata_index=4} {
  %scratch: f32[0]
  %w {sparsity={traversal_order=[0,1], dim_metadata=[{dense_size=2},{format=SPARSE_CSR, array_segments=Uint8Vector{values=x"000101"}}]}} = f32[2,2]{x"0000803f"}
  %packed {quantization={details=BlockwiseQuantization{scales=2, zero_points=-1, block_size=2, block_shape=[1,2]}}} = u4[2]{x"21"}
  %y: f32[3] = CUSTOM "Odd"(%0, %w, _, %packed) with {mutating_variable_inputs=[false,false], version=3, custom_options="abc", intermediates=[%scratch]}
  return %y
}

signature run = 0(x=%0) -> (y=%y)
)";

class Files : public testing::Test {
 protected:
  Files() {
    box.write("m.txt", read_file(source_path("res/examples/classifier.txt")));
    box.ok("m.txt m.circle");
  }

  Sandbox box;
};

TEST_F(Files, EveryFieldSurvivesTextAndBothFormats) {
  box.write("rich.txt", rich);
  EXPECT_EQ(box.ok("--print rich.txt"), rich);
  box.ok("--print rich.txt a.tflite");
  EXPECT_EQ(box.ok("--print a.tflite"), rich);
  EXPECT_THAT(box.run("a.tflite b.circle").err, testing::IsEmpty());
  box.ok("b.circle c.tflite");
  EXPECT_EQ(box.read("c.tflite"), box.read("a.tflite"));
}

TEST_F(Files, WeightsAndAnAppendedZipSurvive) {
  const Outcome outcome = box.shell(R"(
    python3 -c 'import zipfile; zipfile.ZipFile("m.circle", "a").writestr("labels.txt", "cat")'
    circle-shaper m.circle m2.txt && circle-shaper --annotate m2.txt m2.tflite && circle-shaper m2.tflite m3.tflite
    cmp m2.tflite m3.tflite && python3 -c '
import zipfile
archive = zipfile.ZipFile("m3.tflite")
data = open("m3.tflite", "rb").read()
assert int.from_bytes(data[-6:-2], "little") == archive.start_dir
print(archive.read("labels.txt"))')");
  EXPECT_THAT(outcome.out, HasSubstr("b'cat'")) << outcome.err;
}

TEST_F(Files, QuantSpecSurvives) {
  box.write(
      "q.txt",
      R"(graph(%x: f32[1,1]) { %y = FULLY_CONNECTED(%x, f32[1,1]{2}, _) {quant_spec="spec"} })");
  box.ok("q.txt q.tflite");
  EXPECT_THAT(box.ok("--print q.tflite"), HasSubstr(R"(quant_spec="spec")"));
}

TEST_F(Files, SixteenZerosFollowTheModelAndNeverGrow) {
  const std::string zeros(16, '\0');
  box.write("last.txt", "graph() { %w = u8[1,2,3] return %w }");
  box.write("none.txt", "graph(%x: f32[2]) { return %x }");
  for (const std::string name : {"last", "none"}) {
    box.ok(name + ".txt a.tflite");
    const std::string model = box.read("a.tflite");
    EXPECT_THAT(model, testing::EndsWith(name == "last" ? "\1\2\3" + zeros : zeros));
    for (const std::string& trailer : {std::string(), std::string("junk"), zeros + "junk"}) {
      box.write("b.tflite", model + trailer);
      box.ok("b.tflite c.tflite");
      EXPECT_EQ(box.read("c.tflite"), model + trailer);
    }
    box.write("b.tflite", model.substr(0, model.size() - zeros.size()) + "junk");
    box.ok("b.tflite c.tflite");
    EXPECT_EQ(box.read("c.tflite"), model + "junk");
  }
}

TEST_F(Files, VersionsAreRaisedOnlyFromCircleToTflite) {
  const std::string graph =
      "graph(%x: f32[3]) { %y = BROADCAST_TO(%x, i32[2,3]) with {version=1} %z = "
      "TRANSPOSE(i32[1,1,1,1,1]{7}, i32[0,1,2,3,4]) }";
  const auto converted = [&](const std::string& text, const std::string& output) {
    box.write("v.txt", text);
    box.ok("v.txt " + output);
    return box.ok("--print " + output);
  };
  const auto as_given =
      testing::AllOf(HasSubstr("version=1"), testing::Not(HasSubstr("version=4")));
  EXPECT_THAT(converted(graph, "v.tflite"),
              testing::AllOf(testing::Not(HasSubstr("version=1")), HasSubstr("version=4")));
  EXPECT_THAT(converted(graph, "v.circle"), as_given);
  EXPECT_THAT(converted("model tflite " + graph, "v.tflite"), as_given);
}

TEST_F(Files, WhatTheTargetLacksIsRefusedByName) {
  for (const auto& [text, output, message] :
       {std::tuple("graph(%x: i32[2]) { %y = RMS_NORM(%x, %x) }", "o.tflite",
                   "RMS_NORM #0 'y': TFLite has no operator RMS_NORM"),
        {"graph(%x: q4_0[32]) {}", "o.tflite", "tensor 'x': TFLite has no type GGML_Q4_0"},
        {"model tflite graph(%x: i2[4]) {}", "o.circle", "Circle has no type INT2"},
        {"model tflite graph() { %w: f32[1] {external_buffer=1} }", "o.circle",
         "Circle has no field Tensor.external_buffer"}}) {
    box.write("x.txt", text);
    const Outcome outcome = box.run(std::string("x.txt ") + output);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_FALSE(box.has(output));
  }
}

TEST_F(Files, ExternalBuffersSurviveAndAreMissedElsewhere) {
  box.write(
      "e.txt",
      R"(model tflite {external_buffer_groups=[{name="weights.bin"}], external_buffers=[{id=1, length=4}]}
    graph() { %w: f32[1] {external_buffer=1} return %w })");
  box.write("weights.bin", "abcd");
  EXPECT_EQ(box.run("e.txt e.tflite").err, "");
  EXPECT_THAT(box.ok("--print e.tflite"), HasSubstr("external_buffers=[{id=1, length=4}]"));
  EXPECT_THAT(box.run("e.tflite --output_dir away").err, HasSubstr("'weights.bin'"));
}

TEST_F(Files, ForeignFilesAreNamed) {
  using namespace std::string_literals;
  for (const auto& [contents, message] :
       {std::pair(""s, "empty"),
        {"\x08\x07\x12\x07pytorch"s, "ONNX"},
        {"PK\3\4...."s, "zip"},
        {"version https://git-lfs.github.com/spec/v1\n"s, "Git LFS pointer"},
        {"\xff\xfeg\0r\0"s, "UTF-16"},
        {box.read("m.circle").substr(0, 200), "truncated"}}) {
    box.write("x.circle", contents);
    const Outcome outcome = box.run("x.circle");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err,
                testing::AllOf(testing::StartsWith("error: x.circle: "), HasSubstr(message)));
  }
  EXPECT_THAT(box.run(".").err, HasSubstr("folder"));
  EXPECT_THAT(box.run("missing").err, HasSubstr("missing: cannot read it: No such file"));
}

TEST_F(Files, TextErrorsHaveALineAndAColumn) {
  box.write("x.txt", "graph main(%x: f32[1]) {\r\n  %y = RELU(%z)\r\n}");
  EXPECT_THAT(box.run("x.txt").err, HasSubstr("x.txt: line 2, column 13: %z is not defined"));
}

TEST_F(Files, PipesOddPathsAndCrlfGiveTheSameBytes) {
  const Outcome outcome = box.shell(R"(set -e
    cat m.circle | circle-shaper - - | cmp - m.circle
    (printf '\xef\xbb\xbf'; sed 's/$/\r/' m.txt) >'größe 模型.txt'
    circle-shaper 'größe 模型.txt' 'é x.circle'
    circle-shaper 'é x.circle' 'é x.circle'
    cmp 'é x.circle' m.circle)");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST_F(Files, MegabytesOfWeightsReachEveryKindOfOutput) {
  std::string elements = "0";
  for (int i = 1; i < 300'000; ++i) elements += "," + std::to_string(i);
  box.write("big.txt",
            "graph main() { %a = i32[" + elements + "] %b = i64[" + elements + "] return %a, %b }");
  const Outcome outcome = box.shell(R"(set -e
    circle-shaper big.txt big.circle
    circle-shaper big.circle copy.circle; cmp copy.circle big.circle
    circle-shaper big.circle - | cmp - big.circle
    circle-shaper big.circle - >>appended; cmp appended big.circle
    circle-shaper big.circle /dev/null)");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST_F(Files, LinksAndDevicesAreWrittenThrough) {
  const Outcome outcome = box.shell(R"(set -e
    ln -s target.circle link.circle
    circle-shaper m.circle link.circle
    chmod 640 target.circle
    circle-shaper m.circle link.circle
    test -L link.circle; cmp target.circle m.circle; stat -c %a target.circle | grep 640
    circle-shaper m.circle /dev/null; test -c /dev/null)");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_F(Files, ADescriptorIsAppendedTo) {
  box.ok("m.circle --report r.json");
  const Outcome outcome = box.shell(R"(set -e
    echo first >log
    circle-shaper m.circle --report /dev/stdout >>log
    circle-shaper m.circle --report /dev/fd/3 3>>log
    circle-shaper m.circle /dev/stdout >copy; cmp copy m.circle)");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_EQ(box.read("log"), "first\n" + box.read("r.json") + box.read("r.json"));
}

TEST_F(Files, NothingNeedsProc) {
  const std::string without_proc =
      R"(unshare -rm sh -c 'mount -t tmpfs none /proc && exec "$@"' - )";
  if (box.shell(without_proc + "true").status != 0) GTEST_SKIP() << "/proc cannot be hidden here";
  if (box.shell("ASAN_OPTIONS=help=1 circle-shaper --version").err.starts_with("Available flags"))
    GTEST_SKIP() << "AddressSanitizer itself needs /proc";
  box.write("out.circle", "old");
  const Outcome outcome = box.shell(without_proc + R"(bash -ec '
    circle-shaper m.circle out.circle; cmp out.circle m.circle
    circle-shaper m.circle /dev/stdout | cmp - m.circle
    circle-shaper m.circle /dev/fd/3 3>&1 >/dev/null | cmp - m.circle
    ulimit -f 4; ! circle-shaper m.circle too_large.circle')");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(box.files(), ElementsAre("m.circle", "m.txt", "out.circle"));
}

TEST_F(Files, AnInputThatChangesDuringTheRunIsAnError) {
  box.write("big.txt", "graph() { %w = u8[4000000]{7} return %w }");
  for (const std::string change :
       {"truncate -s 0 in.circle", "truncate -s 100000 in.circle",
        "printf x | dd of=in.circle seek=6000 conv=notrunc status=none"}) {
    for (const std::string output : {"--print in.circle out.circle", "in.circle -"}) {
      // The full pipe holds the command up until the change is made.
      const Outcome outcome = box.shell(fmt::format(R"(
        circle-shaper big.txt in.circle >/dev/null; touch -d yesterday in.circle
        (circle-shaper {}; echo $? >status) | (head -c 1000; {}; cat) >/dev/null)",
                                                    output, change));
      EXPECT_EQ(box.read("status"), "1\n") << change << output;
      EXPECT_THAT(outcome.err,
                  HasSubstr("error: in.circle: the file changed while it was being read"));
      EXPECT_FALSE(box.has("out.circle"));
    }
  }
}

TEST_F(Files, AFailureLeavesTheOldOutputAndNothingElse) {
  box.write("out.circle", "old");
  EXPECT_EQ(box.run("m.circle out.circle --input_shapes '[2,32,32,3]'").status, 1);
  EXPECT_THAT(box.shell("ulimit -f 4; circle-shaper m.circle out.circle").err,
              HasSubstr("cannot write 'out.circle'"));
  EXPECT_THAT(box.run("m.circle /dev/full").err, HasSubstr("No space left"));
  EXPECT_THAT(box.run("m.circle nowhere/out.circle").err, HasSubstr("cannot write"));
  EXPECT_EQ(box.read("out.circle"), "old");
  EXPECT_THAT(box.files(), ElementsAre("m.circle", "m.txt", "out.circle"));
}

TEST_F(Files, ACommandThatOnlyLooksReplacesNoSecondFile) {
  box.ok("m.txt n.circle -O1");
  const std::string other = box.read("n.circle");
  for (const std::string flags : {"--check", "--print", "--report -", "--explain pool",
                                  "--diff m.txt", "--check -O0 --strict"}) {
    const Outcome outcome = box.run(flags + " *.circle");
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("several"), HasSubstr("--output_path")));
    EXPECT_EQ(box.read("n.circle"), other) << flags;
  }
  box.ok("--check m.circle new.circle");
  box.ok("--check m.circle /dev/null");
  box.ok("--check m.circle new.circle -O1");
  EXPECT_EQ(box.read("new.circle"), other);
  box.ok("--check m.circle --output_path n.circle");
  EXPECT_EQ(box.read("n.circle"), box.read("m.circle"));
}

TEST_F(Files, NoReportOrOutputReplacesWhatIsStillNeeded) {
  box.write("c.toml", "O1 = true");
  box.write("w.bin", "abcd");
  box.write("e.txt", R"(model tflite {external_buffer_groups=[{name="w.bin"}]} graph() {})");
  ASSERT_EQ(box.shell(R"(set -e
    circle-shaper m.txt m.tflite; cp m.tflite m.bin; echo damaged >d.tflite
    python3 -c 'import zipfile; zipfile.ZipFile("b.task", "w").write("m.tflite")'
    cp b.task b.zip; cp b.task b.tflite; mkdir out; ln -s ../m.txt out/m.circle)")
                .status,
            0);
  for (const auto& [arguments, kept] : {std::pair{"m.circle --report m.bin", "m.bin"},
                                        {"m.circle --report m.txt", "m.txt"},
                                        {"m.circle --report d.tflite", "d.tflite"},
                                        {"m.circle --report b.zip", "b.zip"},
                                        {"m.circle c.toml --config c.toml", "c.toml"},
                                        {"m.circle ./m.bin --strip --diff m.bin", "m.bin"},
                                        {"m.circle m.txt --output_dir out", "m.txt"},
                                        {"e.txt w.bin", "w.bin"},
                                        {"m.circle b.task", "b.task"},
                                        {"b.task b.task --output_format tflite", "b.task"},
                                        {"b.zip b.zip --output_format tflite", "b.zip"},
                                        {"b.tflite b.tflite", "b.tflite"}}) {
    const std::string before = box.read(kept);
    EXPECT_EQ(box.run(arguments).status, 2) << arguments;
    EXPECT_EQ(box.read(kept), before) << arguments;
  }
  EXPECT_EQ(box.run("m.circle new.LiteRTLM").status, 2);
  for (int run = 0; run < 2; ++run)
    box.ok("b.task b.task --report r.txt --report r.json --report r.dot --report r.html");
}

TEST_F(Files, ExtensionsCountInAnyCase) {
  box.ok("m.circle OUT.TFLITE --report R.HTML");
  box.ok("OUT.TFLITE Out.Circle");
  EXPECT_EQ(box.read("OUT.TFLITE").substr(4, 4), "TFL3");
  EXPECT_EQ(box.read("Out.Circle").substr(4, 4), "CIR0");
  EXPECT_THAT(box.read("R.HTML"), HasSubstr("<html"));
}

TEST_F(Files, ASignalWhileWritingLeavesNothing) {
  box.write("big.txt", "graph() { %w = u8[60000000]{7} return %w }");
  box.write("out.txt", "old");
  for (const std::string signal : {"INT", "TERM"}) {
    // A background job inherits an ignored SIGINT, and the tests themselves may run as one.
    const Outcome outcome = box.shell(R"sh(
      env --default-signal circle-shaper big.txt out.txt & pid=$!
      until ls -l /proc/$pid/fd | grep -q deleted; do kill -0 $pid || exit 0; done
      kill -)sh" + signal + " $pid; wait $pid");
    EXPECT_GT(outcome.status, 128);
    EXPECT_EQ(box.read("out.txt").substr(0, 9), "old");
    EXPECT_THAT(box.files(), ElementsAre("big.txt", "m.circle", "m.txt", "out.txt"));
  }
}

}  // namespace
}  // namespace shaper::test
