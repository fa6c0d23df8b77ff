#include "base/run_limits.h"

#include <latch>

#include "base/testing.h"
#include "base/threads.h"

namespace sard {
namespace {

TEST(RunLimits, NoTaskStartsAfterTheRequest) {
  for (const int count : {1, 3}) {
    std::atomic<bool> terminate = false;
    const RunLimits limits(terminate, 0);
    const RunLimits::Scope scope(&limits);
    std::atomic<int> started = 0;
    const auto task = [&](int64_t, int) {
      terminate = true;
      ++started;
    };
    EXPECT_THROW(Threads(count).for_each(1000, task), RunStopped);
    EXPECT_LE(started, count);
  }
}

TEST(RunLimits, ReachTheWorkersAndEndWithTheirScope) {
  const std::atomic<bool> terminate = false;
  const RunLimits limits(terminate, 1000);
  const auto expect_everywhere = [](const RunLimits* expected) {
    std::latch arrived(3);
    Threads(3).for_each(3, [&](int64_t, int) {
      arrived.arrive_and_wait();
      EXPECT_EQ(RunLimits::current(), expected);
    });
  };
  {
    const RunLimits::Scope scope(&limits);
    expect_everywhere(&limits);
  }
  expect_everywhere(nullptr);
}

}  // namespace
}  // namespace sard
