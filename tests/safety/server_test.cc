// The library in a process that lives long, has many threads, and has settings of its own.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <csignal>
#include <random>
#include <thread>

#include "../../src/base/poison.h"
#include "../api/custom_op_testing.h"
#include "counted_heap.h"

namespace sard::testing {
namespace {

#ifdef SARD_PARTLY_SANITIZED
constexpr int kRunsPerThread = 1250;  // unoptimized code
constexpr int kLoads = 100;
#else
constexpr int kRunsPerThread = 12'500;
constexpr int kLoads = 1000;
#endif
constexpr int kCallers = 8;
constexpr int64_t kPooledLength = 70'000;  // enough to be shared among the pool's threads

// picked = (x * x + x)[at], and nonzero = the positions of x's nonzero elements
TestModel served_model() {
  return {{{"x", SARD_FLOAT, {-1}}, {"at", SARD_INT64, {1}}},
          {{"Mul", {"x", "x"}, {"square"}, {}, ""},
           {"Add", {"square", "x"}, {"sum"}, {}, ""},
           {"Gather", {"sum", "at"}, {"picked"}, {{"axis", int64_t{0}}}, ""},
           {"NonZero", {"x"}, {"nonzero"}, {}, ""}},
          {{"picked"}, {"nonzero"}}};
}

Session load_served() { return served_model().load(Options().set_threads(2)); }

bool answers_rightly(const Session& session, int64_t length, int64_t at, float value) {
  const Value x = Value::zeros(SARD_FLOAT, {length});
  x.elements<float>()[at] = value;
  const std::vector<Value> results = session.run({{"x", x}, {"at", tensor<int64_t>({at})}});
  return elements<float>(results[0]) == std::vector{value * value + value} &&
         elements<int64_t>(results[1]) == std::vector{at};
}

void serve_requests(const Session& session, unsigned seed, int count) {
  std::mt19937 random(seed);
  for (int request = 0; request < count; ++request) {
    const int64_t length = request % 500 == 0 ? kPooledLength : 1 + random() % 200;
    if (request % 20 == 1) {
      const Value x = Value::zeros(SARD_FLOAT, {length});
      EXPECT_FAILS(session.run({{"x", x}, {"at", tensor<int64_t>({length})}}), SARD_FAILED,
                   "index");
    } else if (request % 20 == 2) {
      EXPECT_FAILS(session.run({{"x", tensor<int64_t>({1})}}), SARD_INVALID_ARGUMENT, "'x'");
    } else {
      ASSERT_TRUE(answers_rightly(session, length, random() % length, 1 + random() % 100));
    }
  }
}

TEST(Server, EightCallersGetRightResultsAndMemoryIsFlat) {
  const Session session = load_served();
  serve_requests(session, 0, 3);
  const int64_t before = live_allocations();
  const int64_t bytes_before = live_bytes();
  std::vector<std::jthread> callers;
  for (unsigned caller = 0; caller < kCallers; ++caller) {
    callers.emplace_back(serve_requests, std::cref(session), caller, kRunsPerThread);
  }
  callers.clear();
  // At most a frame for each caller stays, with an arena for the longest input.
  EXPECT_LT(live_allocations() - before, kCallers * 40);
  EXPECT_LT(live_bytes() - bytes_before, kCallers * 3 * kPooledLength * int64_t{sizeof(float)});
}

TEST(Server, LoadsAndUnloadsLeaveNothing) {
  const auto load_and_run = [] { EXPECT_TRUE(answers_rightly(load_served(), 5, 3, 2)); };
  load_and_run();
  const int64_t before = live_bytes();
  for (int load = 0; load < kLoads; ++load) load_and_run();
  EXPECT_EQ(live_bytes(), before);
}

TEST(Server, ADamagedModelIsRefusedOrRuns) {
  const std::string whole = served_model().bytes();
  int refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::vector<char> changed(whole.begin(), whole.end());
    changed[at] = static_cast<char>(changed[at] + 1);
    for (const std::vector<char>& bytes : {changed, std::vector(whole.data(), &whole[at])}) {
      try {
        Session(std::as_bytes(std::span(bytes))).run({});
      } catch (const Error& error) {
        EXPECT_NE(error.status(), SARD_INTERNAL_ERROR) << error.what();
        refused += error.status() == SARD_INVALID_MODEL ? 1 : 0;
      }
    }
  }
  EXPECT_GT(refused, std::ssize(whole));
}

TEST(Server, AMemoryLimitFailsOnlyTheRunThatPassesIt) {
  const Session session = served_model().load(Options().set_memory_limit(100'000));
  EXPECT_FAILS(answers_rightly(session, kPooledLength, 0, 1), SARD_OUT_OF_MEMORY,
               "memory limit of 100000");
  EXPECT_TRUE(answers_rightly(session, 100, 7, 3));
}

TEST(Guest, LeavesSignalHandlersAndRoundingAlone) {
  const auto handlers = [] {
    std::vector<sighandler_t> found;
    for (int number = 1; number < SIGRTMIN - 2; ++number) {
      struct sigaction action = {};
      sigaction(number, nullptr, &action);
      found.push_back(action.sa_handler);
    }
    return found;
  };
  const auto third = [] {
    const volatile float three = 3;
    const volatile float result = 1 / three;
    return float{result};
  };
  const std::vector<sighandler_t> before = handlers();
  const float nearest = third();
  std::fesetround(FE_DOWNWARD);
  EXPECT_TRUE(answers_rightly(load_served(), kPooledLength, 1, 2));
  EXPECT_LT(third(), nearest);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(handlers(), before);
}

TEST(Guest, SizesItsPoolByTheAffinity) {
  std::jthread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(served_model().load().threads(), 1);
  }).join();
}

TEST(Guest, UsesNoCpuWhenIdle) {
  const Session session = load_served();
  ASSERT_TRUE(answers_rightly(session, kPooledLength, 1, 2));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 100);
}

#ifdef SARD_ADDRESS_SANITIZER
TEST(ArenaDeathTest, HidesNoOverrun) {
  SardOp overrunning = unary([](SardKernel* k) {
    const SardView* x = sard_input(k, 0);
    static_cast<float*>(sard_output(k, 0, x->dims, x->rank))[x->size] = 1;
    return SardStatus{SARD_OK};
  });
  overrunning.shape = same_dims;
  const TestModel model = {
      {{"x", SARD_FLOAT}}, {{"Op", {"x"}, {"t"}}, {"Neg", {"t"}, {"y"}, {}, ""}}, {{"y"}}};
  EXPECT_DEATH(run_on(model.load(with({overrunning})), Floats(16)), "use-after-poison");
}
#endif

// ThreadSanitizer does not support threads after a fork.
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define SARD_THREAD_SANITIZER
#endif
#endif
#if !defined(SARD_THREAD_SANITIZER) && !defined(__SANITIZE_THREAD__)
bool is_forked_child = false;

// The parent's threads do not exist in a child, so LeakSanitizer would report all that they hold.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::used, gnu::visibility("default")]] int __lsan_is_turned_off() {
  return is_forked_child ? 1 : 0;
}

TEST(Guest, WorksInAForkedChildWhichExitsWithRunsInFlight) {
  const Session session = load_served();
  ASSERT_TRUE(answers_rightly(session, kPooledLength, 1, 2));
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    is_forked_child = true;
    static std::atomic<int> runs = 0;
    for (int caller = 0; caller < 2; ++caller) {
      std::thread([&] {
        while (answers_rightly(session, kPooledLength, 1, 2)) ++runs;
        _exit(1);
      }).detach();
    }
    while (runs < 10) std::this_thread::yield();
    std::exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

}  // namespace
}  // namespace sard::testing
