#include "base/page_heap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "base/memory.h"

namespace sard {
namespace {

TEST(PageHeap, ServesOnlyWithinAScope) { EXPECT_EQ(page_heap::take(1 << 20), nullptr); }

TEST(PageHeap, ArraysKeepTheirContentsThroughReuseAndAfterTheLoad) {
  std::mt19937 generator(1);
  std::vector<Array<int32_t>> arrays(20);
  {
    const auto budget = std::make_shared<MemoryBudget>(INT64_MAX);
    const BudgetScope charged(budget.get());
    const page_heap::Scope scope;
    for (int step = 0; step < 200; ++step) {
      const auto size = static_cast<int32_t>(generator() % 300'000);
      arrays[generator() % arrays.size()] = Array<int32_t>(size, size);
    }
  }
  for (; !arrays.empty(); arrays.pop_back()) {
    const Array<int32_t>& array = arrays.back();
    EXPECT_EQ(std::count(array.begin(), array.end(), array.size()), array.size());
  }
}

}  // namespace
}  // namespace sard
