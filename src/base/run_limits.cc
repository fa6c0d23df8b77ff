#include "base/run_limits.h"

#include "base/os/os.h"

namespace sard {
namespace {

constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;
constexpr int64_t kQuestionInterval = kNanosecondsPerSecond / 10;
constexpr double kLongestTimeout = 1e9;  // seconds; the deadline cannot overflow

thread_local const RunLimits* current_limits = nullptr;

}  // namespace

RunLimits::RunLimits(const std::atomic<bool>& terminate, double timeout_seconds,
                     StopCheck stop_check)
    : terminate_(terminate), timeout_seconds_(timeout_seconds), stop_check_(stop_check) {
  if (timeout_seconds > 0 && timeout_seconds < kLongestTimeout) {
    deadline_ =
        os::monotonic_time() + static_cast<int64_t>(timeout_seconds * kNanosecondsPerSecond);
  }
}

void RunLimits::check_closely() const {
  if (terminate_.load(std::memory_order_relaxed)) {
    throw RunStopped("the run was stopped, because its options have `terminate` set");
  }
  // The coarse clock lags, so a run never stops early.
  if (os::coarse_monotonic_time() >= deadline_) {
    throw RunStopped(fmt::format("the run was stopped at its timeout of {} s", timeout_seconds_));
  }
}

void RunLimits::ask_caller() const {
  if (std::this_thread::get_id() != owner_) return;
  checks_left_.store(kChecksPerQuestion, std::memory_order_relaxed);
  if (stop_check_.should_stop == nullptr) return;
  const int64_t now = os::coarse_monotonic_time();
  if (now < next_question_) return;
  // The first call only starts the clock, so that a short run asks nothing.
  const bool asks = next_question_ != 0;
  next_question_ = now + kQuestionInterval;
  if (asks && stop_check_.should_stop(stop_check_.user_data) != 0) {
    throw RunStopped("the run was stopped by the stop check of its options");
  }
}

void check_run_limits() {
  if (current_limits != nullptr) current_limits->check();
}

const RunLimits* RunLimits::current() { return current_limits; }

RunLimits::Scope::Scope(const RunLimits* limits) : outer_(std::exchange(current_limits, limits)) {}

RunLimits::Scope::~Scope() { current_limits = outer_; }

}  // namespace sard
