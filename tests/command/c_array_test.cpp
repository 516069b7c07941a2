#include <gmock/gmock.h>

#include <regex>

#include "tests/support/sandbox.h"

namespace shaper::test {
namespace {

using testing::HasSubstr;

constexpr std::string_view model_for_array =
    "graph main(%x: f32[2,2]) { %m = BATCH_MATMUL(%x, %x) %y = POW(%m, f32(2)) return %y }";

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

TEST(CArray, NeedsItsTarget) {
  const Sandbox box;
  box.write("m.txt", model_for_array);
  EXPECT_THAT(box.run("m.txt m.cc").err, HasSubstr("needs --target micro"));
  EXPECT_FALSE(box.has("m.cc"));
}

}  // namespace
}  // namespace shaper::test
