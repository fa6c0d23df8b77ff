#include "kernels/reduce/boxes.h"

#include "kernels/testing.h"

namespace sard::kernels {
namespace {

TEST(Boxes, OverlapAtEveryPlace) {
  const Box box = {{0, 0}, {2, 2}};
  for_each_isa([&] {
    for (int64_t place = 0; place < 2 * BoxBlock::kBoxes; ++place) {
      const auto overlaps = [&](const Box& other, float threshold) {
        std::array<BoxBlock, 2> blocks = {};
        BoxBlock& block = blocks[place / BoxBlock::kBoxes];
        const int64_t at = place % BoxBlock::kBoxes;
        for (int axis = 0; axis < 2; ++axis) {
          block.low[axis][at] = other.low[axis];
          block.high[axis][at] = other.high[axis];
        }
        block.area[at] = other.area();
        return overlaps_any(box, blocks.data(), 2, threshold);
      };
      EXPECT_TRUE(overlaps({{0, 1}, {2, 2}}, 0.49F));
      EXPECT_FALSE(overlaps({{0, 1}, {2, 2}}, 0.5F));
      EXPECT_FALSE(overlaps({{3, 3}, {9, 9}}, -1));
      EXPECT_FALSE(overlaps({{0, NAN}, {2, 2}}, 0));
    }
  });
}

}  // namespace
}  // namespace sard::kernels
