// Stopping a run early: on request from another thread, or when its time is up.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

#include "base/error.h"

namespace sard {

class RunStopped final : public Error {
 public:
  explicit RunStopped(std::string message) : Error(ErrorCode::kFailed, std::move(message)) {}
};

// The limits of one run. The thread pool passes them on to the workers that help it.
class RunLimits {
 public:
  // The caller's own reason to stop. Only the run's thread asks it, ten times a second at most.
  struct StopCheck {
    int (*should_stop)(void* user_data);
    void* user_data;
  };

  // The time starts now. A timeout of zero is none.
  RunLimits(const std::atomic<bool>& terminate, double timeout_seconds, StopCheck stop_check = {});

  // Throws RunStopped. Cheap enough for every node and task.
  void check() const {
    check_as_helper();
    // Not an atomic decrement, which is slow: a lost one only delays the question.
    const int left = checks_left_.load(std::memory_order_relaxed) - 1;
    checks_left_.store(left, std::memory_order_relaxed);
    if (left <= 0) ask_caller();
  }

  // For the pool's workers, which need write nothing that they share.
  void check_as_helper() const {
    if (terminate_.load(std::memory_order_relaxed) || deadline_ != kNever) check_closely();
  }

  // Null if this thread's run has no limits.
  static const RunLimits* current();

  // Puts this thread under the limits.
  class Scope {
   public:
    explicit Scope(const RunLimits* limits);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const RunLimits* outer_;
  };

 private:
  static constexpr int64_t kNever = INT64_MAX;
  static constexpr int kChecksPerQuestion = 32;

  void check_closely() const;
  void ask_caller() const;

  const std::atomic<bool>& terminate_;
  double timeout_seconds_;
  int64_t deadline_ = kNever;  // in nanoseconds
  StopCheck stop_check_;
  std::thread::id owner_ = std::this_thread::get_id();
  mutable int64_t next_question_ = 0;
  mutable std::atomic<int> checks_left_ = kChecksPerQuestion;
};

// For an operator's loops whose length the size of its tensors does not bound.
void check_run_limits();

}  // namespace sard
