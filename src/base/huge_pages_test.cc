#include "base/huge_pages.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "base/os/os.h"

namespace sard {
namespace {

TEST(HugePages, PostponedPagesKeepWhatIsWrittenWhileTheyMove) {
  if (!os::has_huge_pages()) GTEST_SKIP() << "this system has no huge pages";
  constexpr int64_t kHalf = 4 * os::kHugePageBytes;
  auto* start = static_cast<char*>(os::map_pages(2 * kHalf));
  huge_pages::supply(start, 2 * kHalf, std::chrono::microseconds(-1));
  huge_pages::forget(start + kHalf, kHalf);
  os::unmap_pages(start + kHalf, kHalf);
  for (char round = 1; round <= 60; ++round) {
    ASSERT_EQ(std::count(start, start + kHalf, round - 1), kHalf);
    std::fill_n(start, kHalf, round);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  huge_pages::forget(start, kHalf);
  os::unmap_pages(start, kHalf);
}

}  // namespace
}  // namespace sard
