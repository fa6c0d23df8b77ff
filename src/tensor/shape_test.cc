#include "tensor/shape.h"

#include "base/testing.h"

namespace sard {
namespace {

TEST(AxisList, Edits) {
  Shape shape = {2, 3};
  shape.insert(0, 1);
  shape.append({4, 5});
  shape.erase(2);
  EXPECT_EQ(to_string(shape), "[1, 2, 4, 5]");
  EXPECT_EQ(to_string(shape.slice(1, 3)), "[2, 4]");
  EXPECT_TRUE(shape.from(4).empty());
}

TEST(AxisList, AppendsItself) {
  Shape shape = {2, 3};
  shape.append(shape);
  EXPECT_EQ(to_string(shape), "[2, 3, 2, 3]");
}

TEST(AxisList, EqualityIgnoresRemovedEntries) {
  Shape shape = {2, 3};
  EXPECT_FALSE(shape == Shape{2});
  shape.pop_back();
  EXPECT_TRUE(shape == Shape{2});
}

TEST(AxisList, RefusesRanksBeyondTheLimit) {
  Shape full = Shape::filled(kMaxRank, 1);
  EXPECT_FAILS_AS(kUnsupported, "rank of 17", full.push_back(1));
  EXPECT_EQ(full.rank(), kMaxRank);
  EXPECT_FAILS_AS(kUnsupported, "limit", Shape::filled(int64_t{1} << 32, 1));
  EXPECT_FAILS_AS(kUnsupported, "limit", Shape::filled(-1, 1));
}

TEST(Shape, ProductsAreChecked) {
  EXPECT_EQ(product(Shape{}), 1);
  EXPECT_EQ(product(Shape{2, 3, 5}, 1, 3), 15);
  EXPECT_EQ(product(Shape{INT64_MAX, 0}), 0);
  EXPECT_FAILS("negative", product(Shape{0, -1}));
  EXPECT_FAILS("overflows", product(Shape{0, INT64_MAX, 2}));
}

TEST(Shape, Strides) { EXPECT_EQ(to_string(contiguous_strides({2, 3, 5})), "[15, 5, 1]"); }

TEST(Shape, AxesCountFromEitherEnd) {
  EXPECT_EQ(normalize_axis(-3, 3), 0);
  EXPECT_EQ(normalize_axis(2, 3), 2);
  for (const int64_t axis : {int64_t{3}, int64_t{-4}, int64_t{1} << 32, INT64_MIN}) {
    EXPECT_FAILS("out of range for rank 3", normalize_axis(axis, 3));
  }
  EXPECT_FAILS("out of range", normalize_axis(0, 0));
}

}  // namespace
}  // namespace sard
