#include <gtest/gtest.h>

#include "passes/infer/shapes/combine.h"
#include "passes/infer/shapes/window.h"

namespace shaper::shapes {
namespace {

using schema::Padding;

class ShapeFunctions : public testing::Test {
 protected:
  Needs needs;
};

TEST_F(ShapeFunctions, Broadcast) {
  EXPECT_EQ(to_string(broadcast(needs, Dims{2, 1, 4}, Dims{3, 1})), "[2,3,4]");
  EXPECT_EQ(to_string(broadcast(needs, Dims{}, Dims{0})), "[0]");
  EXPECT_EQ(to_string(broadcast(needs, Dims{1}, Dims{0})), "[0]");
  EXPECT_EQ(to_string(broadcast(needs, unknown_dims(2), Dims{5, 1})), "[5,?]");
  EXPECT_EQ(to_string(broadcast(needs, unranked, Dims{5})), "[*]");
  EXPECT_THROW(broadcast(needs, Dims{2}, Dims{3}), Contradiction);
  EXPECT_THROW(broadcast(needs, Dims{0}, Dims{3}), Contradiction);
}

TEST_F(ShapeFunctions, WindowsMatchCountingThePositions) {
  for (int64_t size = 0; size < 12; ++size) {
    for (const auto& [filter, stride, dilation] :
         {std::array<int64_t, 3>{1, 1, 1}, {3, 2, 1}, {2, 3, 2}, {3, 1, 3}}) {
      const int64_t extent = (filter - 1) * dilation + 1;
      const auto count = [&, stride = stride](int64_t room, int64_t width) {
        int64_t positions = 0;
        for (int64_t start = 0; start + width <= room; start += stride) ++positions;
        return Dim(positions);
      };
      EXPECT_EQ((Window{Padding::SAME, stride, dilation}.positions(needs, size, filter)),
                count(size, 1));
      EXPECT_EQ((Window{ExplicitPadding{1, 2}, stride, dilation}.positions(needs, size, filter)),
                count(size + 3, extent));
      if (size + 1 < extent) continue;
      EXPECT_EQ((Window{Padding::VALID, stride, dilation}.positions(needs, size, filter)),
                count(size, extent));
    }
  }
}

TEST_F(ShapeFunctions, AWindowFarTooLargeIsRefused) {
  EXPECT_EQ((Window{Padding::VALID, 2}.positions(needs, 4, 7)), 0);
  EXPECT_THROW((Window{Padding::VALID, 2}.positions(needs, 3, 7)), Contradiction);
  EXPECT_THROW((Window{Padding::SAME, 0}.positions(needs, 3, 1)), Contradiction);
}

TEST_F(ShapeFunctions, Concatenation) {
  using Parts = std::vector<Shape>;
  EXPECT_EQ(to_string(concatenate(needs, Parts{Dims{2, 3}, Dims{2, 0}, Dims{2, 4}}, -1)), "[2,7]");
  EXPECT_EQ(to_string(concatenate(needs, Parts{unranked, Dims{2, 3}}, 0)), "[?,3]");
  EXPECT_EQ(to_string(concatenate(needs, Parts{Dims{}, Dims{}}, 0)), "[2]");
  EXPECT_THROW(concatenate(needs, Parts{Dims{2, 3}, Dims{1, 3}}, 1), Contradiction);
  EXPECT_THROW(concatenate(needs, Parts{Dims{2, 3}, Dims{2}}, 0), Contradiction);
  EXPECT_THROW(concatenate(needs, Parts{Dims{2}}, 1), Contradiction);
}

TEST_F(ShapeFunctions, FullyConnected) {
  EXPECT_EQ(to_string(fully_connected(needs, Dims{2, 3, 8}, 5, 4, false)), "[12,5]");
  EXPECT_EQ(to_string(fully_connected(needs, Dims{2, 3, 8}, 5, 8, true)), "[2,3,5]");
  EXPECT_EQ(to_string(fully_connected(needs, unranked, 5, 8, false)), "[?,5]");
  EXPECT_THROW(fully_connected(needs, Dims{2, 3}, 5, 4, false), Contradiction);
  EXPECT_THROW(fully_connected(needs, Dims{2, 8}, 5, 4, true), Contradiction);
}

}  // namespace
}  // namespace shaper::shapes
