#include "runtime/arena_planner.h"

#include <random>

#include "base/memory.h"
#include "base/testing.h"

namespace sard {
namespace {

using Block = ArenaPlanner::Block;

TEST(ArenaPlanner, TakesTheLowestGapThatFits) {
  ArenaPlanner planner;
  const Block small = planner.take(1);
  planner.take(64);
  const Block large = planner.take(256);
  planner.take(64);
  planner.give_back(large);
  planner.give_back(small);
  EXPECT_EQ(planner.take(65).offset, large.offset);
  EXPECT_EQ(planner.take(64).offset, small.offset);
  EXPECT_EQ(planner.take(128).offset, large.offset + 128);
  EXPECT_EQ(planner.peak(), 448);
}

TEST(ArenaPlanner, EmptyBlocksCostNothingAndHugeOnesFail) {
  ArenaPlanner planner;
  planner.give_back(planner.take(0));
  EXPECT_EQ(planner.peak(), 0);
  planner.take(int64_t{1} << 62);
  EXPECT_FAILS("overflows", planner.take(int64_t{1} << 62));
  planner.reset();
  EXPECT_EQ(planner.take(1).offset, 0);
  EXPECT_EQ(planner.peak(), kBufferAlignment);
}

TEST(ArenaPlanner, LiveBlocksNeverOverlapAndFreedOnesMerge) {
  std::minstd_rand random(1);
  ArenaPlanner planner;
  std::vector<Block> live;
  for (int step = 0; step < 3000 || !live.empty(); ++step) {
    if (!live.empty() && (step >= 3000 || random() % 2 == 0)) {
      std::swap(live[random() % live.size()], live.back());
      planner.give_back(live.back());
      live.pop_back();
      continue;
    }
    const auto bytes = static_cast<int64_t>(1 + random() % 1000);
    const Block block = planner.take(bytes);
    ASSERT_GE(block.size, bytes);
    ASSERT_EQ(block.offset % kBufferAlignment, 0);
    ASSERT_LE(block.offset + block.size, planner.peak());
    ASSERT_TRUE(std::ranges::all_of(live, [&](const Block& other) {
      return other.offset >= block.offset + block.size || block.offset >= other.offset + other.size;
    }));
    live.push_back(block);
  }
  EXPECT_EQ(planner.take(planner.peak()).offset, 0);
}

}  // namespace
}  // namespace sard
