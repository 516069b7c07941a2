#include <gmock/gmock.h>

#include <regex>

#include "tests/support/sandbox.h"

namespace shaper::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view model_for_array =
    "graph main(%x: f32[2,2]) { %m = BATCH_MATMUL(%x, %x) %y = POW(%m, f32(2)) return %y }";

/// Just enough of TFLite Micro to compile against. Its resolver prints what it is given.
constexpr std::string_view mock_resolver = R"(#pragma once
#include <cstdio>
enum TfLiteStatus { kTfLiteOk };
enum TfLiteType { kTfLiteFloat32 = 1, kTfLiteInt32 = 2, kTfLiteInt8 = 9 };
#define TF_LITE_ENSURE_STATUS(status) (void)(status)
#define ADD(name) TfLiteStatus Add##name() { return std::printf(#name " "), kTfLiteOk; }
namespace tflite {
template <unsigned> struct MicroMutableOpResolver {
  ADD(AssignVariable) ADD(Dequantize) ADD(ReadVariable) ADD(VarHandle)
};
})";

constexpr std::string_view model_with_ports = R"(
graph main(%x "*/ \"??/\n#error\\": i8[1,2,3] {quantization={scale=[0.100000009], zero_point=[-7]}},
           %n: i32[]) {
  %y: f32 = DEQUANTIZE(%x)
  %a: resource = VAR_HANDLE() {shared_name="a"}
  %again: resource = VAR_HANDLE() {shared_name="a"}
  %b: resource = VAR_HANDLE() {shared_name="b"}
  ASSIGN_VARIABLE(%a, %y)
  ASSIGN_VARIABLE(%b, %n)
  %z: f32[1,2,3] = READ_VARIABLE(%again)
  return %z
})";

constexpr std::string_view firmware = R"(
#include <cstring>
#include "m.h"
static_assert(m_resource_variable_count == 2 && m_inputs.size() == 2 && m_outputs.size() == 1);
static_assert(m_inputs[0].type == kTfLiteInt8 && m_inputs[0].rank == 3 && m_inputs[0].shape[2] == 3);
static_assert(m_inputs[0].scale == 0.100000009f && m_inputs[0].scale != 0.1f);
static_assert(m_inputs[0].zero_point == -7 && m_inputs[0].elements == 6);
static_assert(m_inputs[1].type == kTfLiteInt32 && m_inputs[1].rank == 0 && m_inputs[1].elements == 1);
static_assert(m_outputs[0].type == kTfLiteFloat32 && m_outputs[0].scale == 0);
int main() {
  m_op_resolver resolver;
  m_add_ops(resolver);
  std::printf("%s %.4s %d %zu", m_inputs[0].name, m_data + 4, m_size > 0, m_arena_size);
})";

std::string arena_size_in(const std::string& text, const std::string& before) {
  std::smatch match;
  EXPECT_TRUE(std::regex_search(text, match, std::regex(before + "([0-9]+)"))) << text;
  return match[1];
}

TEST(CArray, CompilesAndDescribesTheModel) {
  for (const std::string output : {"m.h", "m.cpp"}) {
    const Sandbox box;
    ASSERT_EQ(box.shell("mkdir -p tensorflow/lite/micro").status, 0);
    box.write("tensorflow/lite/micro/micro_mutable_op_resolver.h", mock_resolver);
    box.write("m.txt", model_with_ports);
    box.write("main.cc", firmware);
    box.ok("--target micro --report r.json m.txt " + output);
    const Outcome run = box.shell(
        "c++ -std=c++17 -trigraphs -Wall -Wextra -Wconversion -pedantic -Werror -I. main.cc " +
        (output == "m.h" ? "" : output) + " && ./a.out");
    EXPECT_EQ(run.out,
              "AssignVariable Dequantize ReadVariable VarHandle */ \"?\?/\n#error\\ TFL3 1 " +
                  arena_size_in(box.read("r.json"), "\"host64\": *"))
        << run.err;
  }
}

TEST(CArray, HoldsTheBytesOfTheModel) {
  const Sandbox box;
  box.write("m.txt", model_for_array);
  box.ok("--target micro m.txt m.tflite");
  box.ok("--target micro m.txt m.h");
  const std::string source = box.read("m.h");
  const std::regex element("0x(..),");
  std::string bytes;
  for (std::sregex_iterator at(source.begin(), source.end(), element), end; at != end; ++at)
    bytes += static_cast<char>(std::stoi((*at)[1], nullptr, 16));
  EXPECT_EQ(bytes, box.read("m.tflite"));
  EXPECT_THAT(source, HasSubstr("m_size = " + std::to_string(bytes.size()) + ";"));
}

TEST(CArray, HasSafeNamesAndTheLoweredOperators) {
  const Sandbox box;
  box.write("m.txt", model_for_array);
  box.ok("--target micro m.txt '2 -a*.cc'");
  const std::string source = box.read("2 -a*.cc");
  EXPECT_THAT(source, HasSubstr("alignas(16) extern const unsigned char model_2_a_data[]"));
  EXPECT_THAT(source, HasSubstr("MicroMutableOpResolver<2>"));
  EXPECT_THAT(source, HasSubstr("AddBatchMatMul()"));
  EXPECT_THAT(source, HasSubstr("AddMul()"));
}

TEST(CArray, SourceNamesNeverHoldBinary) {
  const Sandbox box;
  box.write("m.txt", model_for_array);
  for (const std::string name : {"m.c", "m.cc", "m.CPP", "m.cxx", "m.H", "m.hpp"}) {
    for (const std::string flags : {"", "--output_format tflite ", "--target litert "})
      EXPECT_THAT(box.run(fmt::format("{}m.txt {}", flags, name)).err,
                  HasSubstr("needs --target micro"));
  }
  EXPECT_THAT(box.run("--target micro m.txt m.c").err, HasSubstr("needs C++"));
  EXPECT_THAT(box.files(), ElementsAre("m.txt"));
  box.ok("--target micro --output_format tflite m.txt m.CPP");
  EXPECT_THAT(box.read("m.CPP"), HasSubstr("m_data[] = {"));
  EXPECT_THAT(box.read("m.h"), Not(HasSubstr("m_data[] = {")));
}

TEST(CArray, ReplacesOnlyItsOwnHeader) {
  const Sandbox box;
  box.write("m.txt", model_for_array);
  box.ok("--target micro m.txt m.cc");
  box.ok("--target micro m.txt m.cc");
  box.write("mine.h", "int mine();");
  EXPECT_THAT(box.run("--target micro m.txt mine.cc").err, HasSubstr("did not write"));
  EXPECT_EQ(box.read("mine.h"), "int mine();");
  EXPECT_FALSE(box.has("mine.cc"));
}

TEST(CArray, KeepsItsInput) {
  const Sandbox box;
  box.write("m.h", model_for_array);
  for (const std::string output : {"m.h", "m.cc"})
    EXPECT_THAT(box.run("--target micro m.h " + output).err, HasSubstr("its own model"));
  EXPECT_EQ(box.read("m.h"), model_for_array);
}

TEST(CArray, WritesBothFilesOrNeither) {
  const Sandbox box;
  box.write("m.txt", "graph main(%x: f32[4096]) { %y = MUL(%x, f32[4096]{noise}) return %y }");
  EXPECT_EQ(box.shell("trap '' XFSZ; ulimit -f 16; circle-shaper --target micro m.txt m.cc").status,
            1);
  EXPECT_THAT(box.files(), ElementsAre("m.txt"));
  EXPECT_THAT(box.shell("ln -s m.cc m.h; circle-shaper --target micro m.txt m.cc").err,
              HasSubstr("are the same file"));
  EXPECT_FALSE(box.has("m.cc"));
}

TEST(CArray, NeedsVelaForEthosU) {
  const Sandbox box;
  box.write("m.txt", model_for_array);
  const Outcome refused = box.run("--target ethos-u m.txt m.cc");
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("Vela has not compiled it"));
  EXPECT_THAT(box.files(), ElementsAre("m.txt"));
}

}  // namespace
}  // namespace shaper::test
