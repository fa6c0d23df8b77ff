#include "base/checked.h"

#include "base/testing.h"

namespace sard {
namespace {

TEST(Checked, ReachesTheLimitsButNotBeyond) {
  EXPECT_EQ(checked_add(INT64_MAX - 1, 1), INT64_MAX);
  EXPECT_EQ(checked_sub(-1, INT64_MAX), INT64_MIN);
  EXPECT_EQ(checked_mul(INT64_MIN / 2, 2), INT64_MIN);
  EXPECT_FAILS("9223372036854775807 + 1", checked_add(INT64_MAX, 1));
  EXPECT_FAILS("overflows", checked_add(INT64_MIN, -1));
  EXPECT_FAILS("overflows", checked_sub(0, INT64_MIN));
  EXPECT_FAILS("overflows", checked_mul(INT64_MIN, -1));
}

TEST(Checked, MultipliesManyFactors) {
  EXPECT_EQ(checked_mul(2, 3, 5, 7), 210);
  EXPECT_FAILS("overflows", checked_mul(1 << 21, 1 << 21, 1 << 21));
}

TEST(Checked, RoundsUpWithoutOverflowing) {
  EXPECT_EQ(ceil_div(0, 4), 0);
  EXPECT_EQ(ceil_div(8, 4), 2);
  EXPECT_EQ(ceil_div(INT64_MAX, 2), int64_t{1} << 62);
  EXPECT_EQ(round_up(65, 64), 128);
  EXPECT_FAILS("overflows", round_up(INT64_MAX, 64));
}

}  // namespace
}  // namespace sard
