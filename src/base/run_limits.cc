#include "base/run_limits.h"

#include <ctime>

namespace sard {
namespace {

constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;
constexpr double kLongestTimeout = 1e9;  // seconds; the deadline cannot overflow

thread_local const RunLimits* current_limits = nullptr;

int64_t nanoseconds_on(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return time.tv_sec * kNanosecondsPerSecond + time.tv_nsec;
}

}  // namespace

RunLimits::RunLimits(const std::atomic<bool>& terminate, double timeout_seconds)
    : terminate_(terminate), timeout_seconds_(timeout_seconds) {
  if (timeout_seconds > 0 && timeout_seconds < kLongestTimeout) {
    deadline_ = nanoseconds_on(CLOCK_MONOTONIC) +
                static_cast<int64_t>(timeout_seconds * kNanosecondsPerSecond);
  }
}

void RunLimits::check_closely() const {
  if (terminate_.load(std::memory_order_relaxed)) {
    throw RunStopped("the run was stopped, because its options have `terminate` set");
  }
  // The coarse clock is several times cheaper. It lags by a tick, so a run never stops early.
  if (nanoseconds_on(CLOCK_MONOTONIC_COARSE) >= deadline_) {
    throw RunStopped(fmt::format("the run was stopped at its timeout of {} s", timeout_seconds_));
  }
}

const RunLimits* RunLimits::current() { return current_limits; }

RunLimits::Scope::Scope(const RunLimits* limits) : outer_(std::exchange(current_limits, limits)) {}

RunLimits::Scope::~Scope() { current_limits = outer_; }

}  // namespace sard
