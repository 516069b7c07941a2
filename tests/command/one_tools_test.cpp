// Standing in for ONE's tools, and comparing and inspecting models.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/sandbox.h"

namespace shaper::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class OneTools : public testing::Test {
 protected:
  OneTools() {
    box.write("classifier.txt", read_file(source_path("res/examples/classifier.txt")));
    box.write("sub.txt", R"(model tflite {}
      graph main(%b: f32[2], %a: f32[2]) { %y = SUB(%a, %b) return %y }
      signature s = main(b=%b, a=%a) -> (y=%y))");
    EXPECT_EQ(box.shell(R"sh(for name in tflite2circle circle-resizer; do
                               ln -s "$(command -v circle-shaper)" $name; done)sh")
                  .status,
              0);
  }

  [[nodiscard]] std::string identifier(const char* file) const {
    return box.read(file).substr(4, 4);
  }

  /// What --diff says of two graphs.
  [[nodiscard]] std::string diff(const std::string& first, const std::string& second) const {
    box.write("a.txt", first);
    box.write("b.txt", second);
    const Outcome outcome = box.run("a.txt --diff b.txt");
    EXPECT_EQ(outcome.status, 3) << outcome.err;
    return outcome.out;
  }

  Sandbox box;
};

TEST_F(OneTools, Tflite2CircleSortsAndWritesCircle) {
  box.ok("sub.txt sub.tflite");
  const Outcome outcome = box.shell("./tflite2circle sub.tflite out.tflite");
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(identifier("out.tflite"), "CIR0");
  EXPECT_THAT(box.ok("out.tflite --report -"), HasSubstr("Inputs\n  a  f32[2]\n  b  f32[2]"));
}

TEST_F(OneTools, CircleResizerTakesItsThreeOptions) {
  const std::string command = "./circle-resizer --input_path sub.txt --output_path out.circle";
  EXPECT_EQ(box.shell(command).status, 2);
  EXPECT_EQ(box.shell(command + " --input_shapes [3,5],[5]").status, 0);
  EXPECT_THAT(box.ok("out.circle --report -"), HasSubstr("y  f32[3,5]"));
  EXPECT_EQ(box.run("--input_path sub.txt classifier.txt").status, 2);
}

TEST_F(OneTools, TheOutputFormatOverrulesTheName) {
  box.ok("classifier.txt out.circle --output_format tflite");
  EXPECT_EQ(identifier("out.circle"), "TFL3");
  EXPECT_THAT(box.ok("out.circle - --output_format text"), HasSubstr("graph main("));
  box.ok("--output_dir all --output_format circle classifier.txt");
  EXPECT_EQ(identifier("all/classifier.circle"), "CIR0");
  EXPECT_EQ(box.run("classifier.txt out --output_format onnx").status, 2);
}

TEST_F(OneTools, ReadsTheConfigOfOnecc) {
  box.write("m.cfg",
            "\xef\xbb\xbf[onecc]\r\none-optimize=True\r\ninclude = O1\r\n"
            "[one-import-tflite]\r\ninput_path=other.tflite\r\nnonsense\r\n\r\n"
            "[one-optimize] ; the step\r\ninput_path: classifier.txt\r\n"
            "output_path=my out#1.circle  # here\r\nfuse_activation_function=N\r\n"
            "generate_profile_data=Y\r\nchange_outputs=relu,pool\r\n");
  EXPECT_THAT(box.ok("--config m.cfg"),
              AllOf(HasSubstr("fuse_mul_with_conv"), Not(HasSubstr("fuse_activation_function"))));
  EXPECT_THAT(box.ok("'my out#1.circle' --print"),
              AllOf(HasSubstr("return %relu, "), HasSubstr("pool"), HasSubstr("ONE_op_table")));
  box.ok("--config m.cfg classifier.txt other.circle");
  EXPECT_TRUE(box.has("other.circle"));

  const std::string off = "[onecc]\ninclude=O1\none-optimize=False\n[one-optimize]\nO1=True\n";
  box.write("m.cfg", off + "input_path=classifier.txt");
  EXPECT_THAT(box.ok("--config m.cfg classifier.txt"), Not(HasSubstr("rewrites")));
  EXPECT_THAT(box.run("--config m.cfg").err, HasSubstr("'one-optimize=False', turns the step off"));

  for (const auto& [config, message] : {std::pair{"[onecc]\n", "no [one-optimize] section"},
                                        {"[one-optimize]\nfuse_all=True", "fuse_all"},
                                        {"[one-optimize]\nO1=\"False\"", "has quotes"},
                                        {"[onecc]\ninclude=O7\n[one-optimize]", "group O7"}}) {
    box.write("m.cfg", config);
    EXPECT_THAT(box.run("--config m.cfg classifier.txt").err, HasSubstr(message));
  }
}

TEST_F(OneTools, AFusedOperatorHasTheOriginsOfItsParts) {
  box.ok("classifier.txt a.circle --generate_profile_data --fuse_mul_with_conv");
  const std::string text =
      box.ok("a.circle --generate_profile_data -O1 --change_outputs pool --print");
  // Two operators: the first from 0, 1 and 2, and the second from 3.
  EXPECT_THAT(text, HasSubstr("02000000"
                              "0000000003000000000000000100000002000000"
                              "010000000100000003000000"));
  EXPECT_THAT(box.read("a.circle"), HasSubstr(std::string("\1\0\0\0\7\0\0\0scaled\0", 15)));
}

TEST_F(OneTools, ReportsListOperatorsAndQuantisation) {
  box.write("m.txt", R"(graph main(%x: i8[2,3] {quantization={scale=[0.5], zero_point=[-3]}}) {
    %f = DEQUANTIZE(%x) with {version=2}
    %y = FULLY_CONNECTED(%f, f32[4,3]{noise}, _) {fused_activation_function=RELU}
    return %y })");
  EXPECT_THAT(box.ok("m.txt --full_report --report r.json"),
              AllOf(HasSubstr("DEQUANTIZE #0 v2"), HasSubstr("{fused_activation_function=RELU}"),
                    HasSubstr("FULLY_CONNECTED  1"), HasSubstr("i8[2,3] scale=0.5 zero_point=-3")));
  const auto report = nlohmann::json::parse(box.read("r.json"));
  const auto& layer = report["subgraphs"][0]["operators"][1];
  EXPECT_EQ(layer["kind"], "FULLY_CONNECTED");
  EXPECT_EQ(layer["inputs"][0], 1);
  EXPECT_TRUE(layer["inputs"][2].is_null());
  EXPECT_EQ(layer["options"]["fused_activation_function"], "RELU");
  EXPECT_EQ(layer["options"]["keep_num_dims"], false);
  EXPECT_EQ(report["operator_counts"]["DEQUANTIZE"], 1);
  EXPECT_EQ(report["subgraphs"][0]["tensors"][0]["quantization"]["zero_point"][0], -3);
}

TEST_F(OneTools, FormatsAndInnerNamesAreNoDifference) {
  box.ok("classifier.txt a.tflite --strip");
  box.ok("classifier.txt --diff a.tflite");
  box.ok("a.tflite --diff classifier.txt");
  EXPECT_EQ(box.run("classifier.txt out.circle -O1 --diff a.tflite").status, 3);
  EXPECT_FALSE(box.has("out.circle"));
  EXPECT_EQ(box.run("classifier.txt --diff missing.tflite").status, 1);
}

TEST_F(OneTools, DiffNamesEachKindOfDifference) {
  const auto graph = [](const std::string& body, const std::string& size = "2") {
    return "graph main(%x: f32[" + size + "]) { %t = TANH(%x) %y = " + body + " return %y }";
  };
  const std::string base = graph("SUB(%t, f32[1]{1})");
  EXPECT_THAT(diff(base, graph("SUB(%t, f32[1]{1.25})")),
              HasSubstr("f32[1] has other values, by up to 0.25"));
  EXPECT_THAT(diff(base, graph("ADD(%t, f32[1]{1})")), HasSubstr("counts: ADD 0 -> 1, SUB 1 -> 0"));
  EXPECT_THAT(diff(base, graph("SUB(%x, f32[1]{1})")),
              HasSubstr("operators: SUB #1 reads 't' -> SUB #1 reads 'x'"));
  EXPECT_THAT(diff(base, graph("SUB(%t, f32[1]{1}) {fused_activation_function=RELU}")),
              HasSubstr("-> SUB #1 {fused_activation_function=RELU}"));
  EXPECT_THAT(diff(base, graph("SUB(%t, f32[1]{1})", "n")),
              AllOf(HasSubstr("interface: 'x' f32[2] -> 'x' f32[n]"),
                    HasSubstr("shapes: 't' f32[2] -> 't' f32[n]")));
  EXPECT_THAT(diff(base, base + " signature s = main(x=%x) -> (y=%y)"),
              HasSubstr("signatures none -> signatures s(x: y)"));
}

TEST_F(OneTools, DiffSeesTheOrderOfOperatorsWithState) {
  const auto graph = [](const std::string& body) {
    return R"(graph main(%x: f32[2]) { %h = VAR_HANDLE() {shared_name="v"} )" + body +
           " return %y }";
  };
  const std::string write = " ASSIGN_VARIABLE(%h, %x) ";
  const std::string read = " %y: f32[2] = READ_VARIABLE(%h) ";
  EXPECT_THAT(diff(graph(write + read), graph(read + write)),
              HasSubstr("READ_VARIABLE #2 'y' -> none"));
  box.ok("a.txt --diff a.txt");
}

TEST_F(OneTools, DiffSeesWeightsAndScalesThatNoOperandHolds) {
  const auto external = [](const std::string& offset) {
    return R"(model tflite {external_buffer_groups=[{name="w.bin"}], external_buffers=[{id=1, length=4, offset=)" +
           offset + "}]} graph main() { %w: f32[1] {external_buffer=1} %y = NEG(%w) return %y }";
  };
  EXPECT_THAT(diff(external("0"), external("4")), HasSubstr("'w' f32[1] has other values"));
  box.ok("a.txt --diff a.txt");

  const auto compressed = [](const std::string& table) {
    return R"(graph main(%0: f32[2]) {
      %1 = f32[1,2]  %2 = i8[2]{x"8100"}  %3: f32 = CAST(%2)  return %3 })" +
           table + R"(
      metadata COMPRESSION_METADATA = x"0c00000008000800000004000800000004000000010000000c00000000000600080004000600000004000000010000001000000000000a0010000c00080007000a000000000000070300000002000000")";
  };
  EXPECT_THAT(diff(compressed(R"(buffer @table = x"f1f2f3f4")"),
                   compressed(R"(buffer @table = x"01020304")")),
              HasSubstr("i8[2] has other values"));

  const auto inner = [](const std::string& scale) {
    return "graph main(%x: f32[2]) { %i: i16[0] {quantization={scale=[" + scale +
           "], zero_point=[0]}} %y = TANH(%x) with {intermediates=[%i]} return %y }";
  };
  EXPECT_THAT(diff(inner("0.5"), inner("0.25")), HasSubstr("scale=0.25"));
}

TEST_F(OneTools, LitertGetsOnlyTheSparseLayersThatItHas) {
  box.write("m.txt",
            "graph main(%x: f32[1,4]) { %w = f32[2,4]{noise} %y = FULLY_CONNECTED(%x, %w, _) "
            "return %y }");
  for (const auto& [blocks, stays] : {std::pair{"", true},
                                      {"--sparsify_block_size 4 --sparsify_block_map 1", true},
                                      {"--sparsify_block_size 2,2", false}}) {
    box.ok(std::string("m.txt m.circle --sparsify_tensor w ") + blocks);
    const std::string said = box.ok("m.circle m.tflite --target litert");
    EXPECT_EQ(said.find("sparse_weights") == std::string::npos, stays) << blocks;
  }
}

}  // namespace
}  // namespace shaper::test
