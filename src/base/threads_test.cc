#include "base/threads.h"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif
#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include "base/memory.h"
#include "base/testing.h"

namespace sard {
namespace {

bool runs_each_task_once(Threads threads, int64_t tasks) {
  std::vector<std::atomic<int>> calls(tasks);
  std::vector<std::atomic<int>> occupants(threads.count());
  std::atomic<bool> exclusive = true;
  threads.for_each(tasks, [&](int64_t task, int worker) {
    if (occupants.at(worker)++ != 0) exclusive = false;
    ++calls.at(task);
    --occupants[worker];
  });
  return exclusive && std::ranges::all_of(calls, [](const auto& count) { return count == 1; });
}

// Returns only once every worker has a task, so the body runs on the pool's threads for certain.
void on_every_worker(int count, FunctionRef<void(int)> body) {
  std::latch arrived(count);
  Threads(count).for_each(count, [&](int64_t, int worker) {
    arrived.arrive_and_wait();
    body(worker);
  });
}

TEST(Threads, RunsEachTaskOnceAndNeverSharesAWorker) {
  for (const int count : {1, 5, 2, 3}) {
    for (const int64_t tasks : {0, 1, 2, 7, 10'000}) {
      EXPECT_TRUE(runs_each_task_once(Threads(count), tasks)) << count << " on " << tasks;
    }
  }
}

TEST(Threads, CountsAreClamped) {
  EXPECT_EQ(Threads(-3).count(), 1);
  EXPECT_EQ(Threads(1 << 20).count(), kMaxThreads);
}

TEST(Threads, RangesAreCutTheSameOnAnyCount) {
  for (const int count : {1, 4}) {
    std::vector<int64_t> ends(4);
    Threads(count).for_range(35, 10,
                             [&](int64_t first, int64_t last) { ends.at(first / 10) = last; });
    EXPECT_EQ(ends, (std::vector<int64_t>{10, 20, 30, 35}));
    Threads(count).for_range(0, 10, [](int64_t, int64_t) { ADD_FAILURE(); });
  }
}

TEST(Threads, ANestedCallRunsOnItsCaller) {
  std::atomic<int> at_home = 0;
  on_every_worker(3, [&](int) {
    const std::thread::id caller = std::this_thread::get_id();
    Threads(3).for_each(5, [&](int64_t, int) { at_home += std::this_thread::get_id() == caller; });
  });
  EXPECT_EQ(at_home, 15);
}

TEST(Threads, AWorkersExceptionReachesTheCaller) {
  for (int failing = 0; failing < 3; ++failing) {
    EXPECT_FAILS(fmt::format("worker {}", failing), on_every_worker(3, [&](int worker) {
                   SARD_REQUIRE(worker != failing, "worker {}", worker);
                 }));
  }
  EXPECT_FAILS("all", on_every_worker(3, [](int) { fail("all"); }));
  EXPECT_TRUE(runs_each_task_once(Threads(3), 100));
}

TEST(Threads, WorkersChargeTheCallersBudget) {
  const auto budget = std::make_shared<MemoryBudget>(100);
  const BudgetScope scope(budget.get());
  std::vector<Buffer> buffers(3);
  on_every_worker(3, [&](int worker) { buffers[worker] = Buffer(10); });
  EXPECT_EQ(budget->used(), 30);
}

TEST(Threads, ManyCallersShareThePool) {
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([caller] {
      for (int job = 0; job < 200; ++job) EXPECT_TRUE(runs_each_task_once(Threads(2 + caller), 50));
    });
  }
}

TEST(Threads, ALoopGetsWorkersWhileAnotherIsUnderWay) {
  std::latch all(4);
  const auto meet = [&] { Threads(3).for_each(2, [&](int64_t, int) { all.arrive_and_wait(); }); };
  const std::jthread other(meet);
  meet();
  EXPECT_TRUE(all.try_wait());
}

TEST(Threads, WorkersThatDoNotSpinStillHelp) {
  for (int job = 0; job < 20; ++job) {
    std::latch both(2);
    Threads(2, false).for_each(2, [&](int64_t, int) { both.arrive_and_wait(); });
    EXPECT_TRUE(runs_each_task_once(Threads(3, false), 50));
  }
}

#ifndef _WIN32
TEST(Threads, AChildForkedWhileThePoolIsBusyHasAPoolOfItsOwn) {
  std::latch busy(2);
  std::latch forked(1);
  std::jthread parent_job([&] {
    on_every_worker(2, [&](int) {
      busy.count_down();
      forked.wait();
    });
  });
  busy.wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    std::atomic<int> workers = 0;
    on_every_worker(3, [&](int) { ++workers; });
    _exit(workers);
  }
  forked.count_down();
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  ASSERT_TRUE(WIFEXITED(status));
  EXPECT_EQ(WEXITSTATUS(status), 3);
}
#endif

}  // namespace
}  // namespace sard
