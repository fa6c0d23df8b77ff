#include "tensor/tensor.h"

#include "base/testing.h"
#include "tensor/value.h"

namespace sard {
namespace {

const std::vector<int32_t> kNumbers = {1, 2, 3, 4, 5, 6};

TEST(Tensor, CopiesShareAndClonesDoNot) {
  const Tensor original = Tensor::of<int32_t>({2, 3}, kNumbers);
  EXPECT_TRUE(original.is_sole_owner());
  const Tensor view = original.reshaped({6});
  EXPECT_EQ(view.bytes(), original.bytes());
  EXPECT_FALSE(original.is_sole_owner());
  EXPECT_NE(original.clone().bytes(), original.bytes());
  EXPECT_TRUE(identical(original.clone(), original));
  EXPECT_FALSE(identical(view, original));
  EXPECT_FAILS("holds 4 elements, not 6", original.reshaped({4}));
}

TEST(Tensor, RetainingCopiesOnlyWhatIsBorrowed) {
  const Tensor borrowed = Tensor::borrow(DType::kInt32, {6}, kNumbers.data());
  const Tensor kept = borrowed.retained();
  EXPECT_NE(kept.bytes(), borrowed.bytes());
  EXPECT_EQ(kept.retained().bytes(), kept.bytes());

  const Value nested = Value::sequence({Value::map(kept, borrowed)}).retained();
  ASSERT_EQ(nested.items()[0].kind(), Value::Kind::kMap);
  EXPECT_EQ(nested.items()[0].map_keys().bytes(), kept.bytes());
  EXPECT_TRUE(nested.items()[0].map_values().owns_data());
}

TEST(Value, MapRowsAreASequenceOfMaps) {
  const Tensor keys = Tensor::vector<int32_t>(kNumbers).part(0, {2});
  const Value maps = Value::map_rows(keys, Tensor::of<int32_t>({3, 2}, kNumbers));
  EXPECT_EQ(maps.item_count(), 3U);
  ASSERT_EQ(maps.items().size(), 3U);
  EXPECT_EQ(maps.items()[2].map_keys().bytes(), keys.bytes());
  EXPECT_EQ(to_integers(maps.items()[2].map_values()), (std::vector<int64_t>{5, 6}));
  EXPECT_TRUE(maps.items()[2].keys_and_rows().empty());
  EXPECT_FAILS("one key per column", Value::map_rows(keys, Tensor::of<int32_t>({2, 3}, kNumbers)));
}

TEST(Tensor, APartKeepsTheWholeAlive) {
  const Tensor part = Tensor::vector<int32_t>(kNumbers).part(4, {2});
  EXPECT_EQ(to_integers(part), (std::vector<int64_t>{5, 6}));
  EXPECT_EQ(part.part(2, {0}).size(), 0);
  for (const int64_t offset : {int64_t{1}, int64_t{-1}, INT64_MAX}) {
    EXPECT_FAILS("lies outside", part.part(offset, {2}));
  }
}

TEST(Tensor, StringsAreValues) {
  Tensor words = Tensor::zeros(DType::kString, {2});
  EXPECT_EQ(words.data<std::string>()[1], "");
  words.data<std::string>()[0] = std::string(100, 'x');
  const Tensor copy = words.clone();
  EXPECT_TRUE(identical(words, copy));
  words.data<std::string>()[0][99] = 'y';
  EXPECT_FALSE(identical(words, copy));
}

TEST(Tensor, IdentityGoesByTypeAndBits) {
  EXPECT_TRUE(identical(Tensor::scalar(NAN), Tensor::scalar(NAN)));
  EXPECT_FALSE(identical(Tensor::scalar(0.0F), Tensor::scalar(-0.0F)));
  EXPECT_FALSE(identical(Tensor::scalar(0.0F), Tensor::scalar(0)));
}

TEST(Tensor, SizesAreCheckedAndBudgeted) {
  EXPECT_FAILS("overflows", Tensor::borrow(DType::kFloat32, {INT64_MAX / 2}, nullptr));
  EXPECT_FAILS("negative", Tensor(DType::kFloat32, {-1, -1}));
  const auto budget = std::make_shared<MemoryBudget>(100);
  const BudgetScope scope(budget.get());
  EXPECT_EQ(Tensor(DType::kInt4, {100}).byte_size(), 100);
  EXPECT_FAILS_AS(kOutOfMemory, "104 more bytes", Tensor(DType::kFloat32, {26}));
}

TEST(Tensor, OneInteger) {
  EXPECT_EQ(to_integer(Tensor::scalar<int8_t>(-3), "k"), -3);
  EXPECT_FAILS("k must have one element", to_integer(Tensor::vector<int32_t>(kNumbers), "k"));
  EXPECT_FAILS_AS(kUnsupported, "float", to_integer(Tensor::scalar(1.0F), "k"));
}

}  // namespace
}  // namespace sard
