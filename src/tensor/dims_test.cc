#include "tensor/dims.h"

#include "base/testing.h"

namespace sard {
namespace {

constexpr Dim kBatch = Dim::symbol(0);
constexpr Dim kLength = Dim::symbol(1);

bool is_unknown(Dim dim) { return !dim.known() && !dim.is_symbol(); }

TEST(Dim, ProvablyEqualDiffersFromPossiblyEqual) {
  EXPECT_TRUE(kBatch.is(kBatch));
  EXPECT_FALSE(kBatch.is(kLength));
  EXPECT_FALSE(kBatch.is(0));
  EXPECT_FALSE(Dim().is(Dim()));
  EXPECT_TRUE(kBatch.may_be(kLength));
  EXPECT_TRUE(Dim(3).may_be(Dim()));
  EXPECT_FALSE(Dim(3).may_be(4));
  EXPECT_THROW(kBatch.value(), Undetermined);
  EXPECT_THROW(to_shape({2, kBatch}), Undetermined);
  EXPECT_FALSE(may_be_equal({kBatch}, {kBatch, 1}));
}

TEST(Dim, ArithmeticKeepsASymbolOnlyWhereItIsUnchanged) {
  EXPECT_TRUE((((0 + kBatch) - 0) * 1 / 1).is(kBatch));
  EXPECT_TRUE((kBatch * 0).is(0));
  EXPECT_TRUE(product({1, kBatch, 1}, 0, 3).is(kBatch));
  for (const Dim dim :
       {kBatch + 1, 0 - kBatch, kBatch * 2, kBatch * kBatch, kBatch / 2, 1 / kBatch}) {
    EXPECT_TRUE(is_unknown(dim));
  }
}

TEST(Dim, NumbersAreChecked) {
  EXPECT_TRUE((Dim(7) / 2).is(3));
  EXPECT_TRUE((Dim(-7) / 2).is(-4));
  EXPECT_FAILS("divide", Dim(1) / 0);
  EXPECT_FAILS("divide", Dim(INT64_MIN) / -1);
  EXPECT_FAILS("overflows", Dim(INT64_MAX) + 1);
  EXPECT_FAILS("overflows", Dim(INT64_MAX) * 2);
}

TEST(Dim, UnifyingPrefersWhatIsBetterKnown) {
  EXPECT_TRUE(unify(kBatch, 3, "").is(3));
  EXPECT_TRUE(unify(3, kBatch, "").is(3));
  EXPECT_TRUE(unify(Dim(), kBatch, "").is(kBatch));
  EXPECT_TRUE(unify(kBatch, Dim(), "").is(kBatch));
  EXPECT_FAILS("widths must be equal, but are 2 and 3", unify(2, 3, "widths"));
}

TEST(Dims, Broadcast) {
  EXPECT_TRUE(provably_equal(broadcast({1, 0, 1}, {4, 3, 1, 2}), {4, 3, 0, 2}));
  EXPECT_TRUE(
      provably_equal(broadcast({kBatch, 1, 5, kLength, kBatch}, {1, kLength, kBatch, 7, kBatch}),
                     {kBatch, kLength, 5, 7, kBatch}));
  EXPECT_TRUE(is_unknown(broadcast({kBatch}, {kLength})[0]));
  EXPECT_TRUE(is_unknown(broadcast({kBatch}, {Dim()})[0]));
  EXPECT_FAILS("[?, 2] and [3] do not broadcast", broadcast({kBatch, 2}, {3}));
}

TEST(Dims, BroadcastInOneDirection) {
  EXPECT_NO_THROW(require_broadcastable({kBatch, 1}, {2, 3, 4}, "bias"));
  EXPECT_FAILS("bias has shape [3]", require_broadcastable({3}, {1}, "bias"));
  EXPECT_FAILS("bias", require_broadcastable({1, 1}, {1}, "bias"));
}

}  // namespace
}  // namespace sard
