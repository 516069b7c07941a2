// Three lines: input shapes, assumptions, and the values of a frozen input.

#include <sstream>

#include "circle_shaper/model.h"

namespace {

constexpr const char* text = R"(
graph main(%x: f32[n,h,w,4], %y: f32[?,?,?,4], %size: i32[2]) {
  %pool = MAX_POOL_2D(%x) {padding=VALID, stride_h=2, stride_w=3, filter_height=3, filter_width=2}
  %sum = ADD(%pool, %y)
  %deep = SPACE_TO_DEPTH(%sum) {block_size=2}
  %flat = RESHAPE(%deep, i32[-1,6])
  %resized = RESIZE_BILINEAR(%x, %size)
  return %flat, %resized
})";

}  // namespace

// NOLINTNEXTLINE(*-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  std::istringstream lines(std::string(data, size));
  try {
    shaper::Model model = shaper::Model::from_bytes(text);
    std::string line;
    if (std::getline(lines, line) && !line.empty()) model.set_input_shapes(line);
    if (std::getline(lines, line) && !line.empty()) model.assume(line);
    if (std::getline(lines, line) && !line.empty()) model.freeze_input("size", line);
    model.report(shaper::ReportKind::summary);
    model.save("/dev/null");
  } catch (const shaper::Error&) {  // NOLINT(*-empty-catch): refusing is the right answer to most.
  }
  return 0;
}
