#include "base/spare_blocks.h"

#include <gtest/gtest.h>

#include <vector>

#include "base/memory.h"
#include "base/poison.h"

namespace sard {
namespace {

constexpr int64_t kMebibyte = int64_t{1} << 20;

TEST(SpareBlocks, ServeTheNextBufferOfAboutTheSameSize) {
  const void* first = Buffer(kMebibyte + 1).data();
  const int64_t spare = spare_blocks::spare_bytes();
  const Buffer second(kMebibyte + 5000);
  if (kPoisonsMemory) {
    EXPECT_EQ(spare, 0);
  } else {
    EXPECT_EQ(second.data(), first);
    EXPECT_EQ(spare - spare_blocks::spare_bytes(), kMebibyte + kMebibyte / 8);
  }
}

TEST(SpareBlocks, AreBounded) {
  for (const int64_t size : {kMebibyte / 8, 3 * kMebibyte}) {
    std::vector<Buffer> buffers;
    for (int64_t total = 0; total < 2 * spare_blocks::kMostSpareBytes; total += size)
      buffers.emplace_back(size);
    buffers.clear();
    EXPECT_LE(spare_blocks::spare_bytes(), spare_blocks::kMostSpareBytes);
  }
}

TEST(SpareBlocks, MayBeAsManyAsAreInUse) {
  const auto cache = [] {
    std::vector<Buffer> parts(20);
    for (Buffer& part : parts) part = Buffer(16 * kMebibyte);
    return parts;
  };
  std::vector<Buffer> held = cache();
  held = cache();
  EXPECT_EQ(spare_blocks::spare_bytes(), kPoisonsMemory ? 0 : 320 * kMebibyte);
  held.clear();
  EXPECT_LE(spare_blocks::spare_bytes(), spare_blocks::kMostSpareBytes);
}

TEST(SpareBlocks, DoNotPileUpWhileSizesVary) {
  const int64_t largest = 8 * kMebibyte;
  const int64_t most = std::max(spare_blocks::spare_bytes(), largest);
  for (int64_t size = kMebibyte / 8; size <= largest; size += size / 7) {
    static_cast<void>(Buffer(size));
    EXPECT_LE(spare_blocks::spare_bytes(), most);
  }
}

}  // namespace
}  // namespace sard
