#include "base/memory.h"

#include <thread>

#include "base/testing.h"

namespace sard {
namespace {

TEST(Buffer, IsAlignedAtAnySize) {
  for (const int64_t bytes : {0, 1, 63, 4097, 5 << 20}) {
    const Buffer buffer(bytes);
    EXPECT_TRUE(buffer);
    EXPECT_EQ(buffer.size(), bytes);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % kBufferAlignment, 0U);
  }
}

TEST(Buffer, TheLastOwnerFinalizes) {
  static int64_t finalized = 0;
  finalized = 0;
  Buffer first(10, [](void*, int64_t bytes) { finalized += bytes; });
  Buffer second = first;
  EXPECT_FALSE(second.unique());
  first = {};
  EXPECT_TRUE(second.unique());
  EXPECT_EQ(finalized, 0);
  second = {};
  EXPECT_EQ(finalized, 10);
}

TEST(Buffer, RefusesImpossibleSizes) {
  EXPECT_FAILS("cannot allocate -1", Buffer(-1));
  EXPECT_FAILS("overflows", Buffer(INT64_MAX));
  EXPECT_FAILS("overflows", Array<double>(INT64_MAX / 4));
}

TEST(MemoryBudget, RefusesWhatExceedsItAndRecovers) {
  const auto budget = std::make_shared<MemoryBudget>(100);
  const BudgetScope scope(budget.get());
  Array<int32_t> held(20, 7);
  EXPECT_EQ(held[19], 7);
  EXPECT_FAILS_AS(kOutOfMemory, "21 more bytes are needed, with 80 in use", Buffer(21));
  EXPECT_EQ(budget->used(), 80);
  held = {};
  EXPECT_EQ(Buffer(100).size(), 100);
  EXPECT_EQ(budget->used(), 0);
}

TEST(MemoryBudget, ScopesNestAndBelongToOneThread) {
  const auto outer = std::make_shared<MemoryBudget>(100);
  const BudgetScope scope(outer.get());
  {
    const BudgetScope unlimited(nullptr);
    EXPECT_EQ(Buffer(1000).size(), 1000);
  }
  EXPECT_EQ(MemoryBudget::current(), outer.get());
  std::thread([] { EXPECT_EQ(MemoryBudget::current(), nullptr); }).join();
}

TEST(MemoryBudget, LivesAsLongAsItsBuffers) {
  auto budget = std::make_shared<MemoryBudget>(100);
  const std::weak_ptr<MemoryBudget> watch = budget;
  Buffer buffer;
  {
    const BudgetScope scope(budget.get());
    buffer = Buffer(30);
  }
  budget.reset();
  EXPECT_EQ(watch.lock()->used(), 30);
  buffer = {};
  EXPECT_TRUE(watch.expired());
}

}  // namespace
}  // namespace sard
