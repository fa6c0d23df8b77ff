// Stopping a run early: on request from another thread, or when its time is up.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/error.h"

namespace sard {

class RunStopped final : public Error {
 public:
  explicit RunStopped(std::string message) : Error(ErrorCode::kFailed, std::move(message)) {}
};

// The limits of one run. The thread pool passes them on to the workers that help it.
class RunLimits {
 public:
  // The time starts now. A timeout of zero is none.
  RunLimits(const std::atomic<bool>& terminate, double timeout_seconds);

  // Throws RunStopped. Cheap enough for every node and task.
  void check() const {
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

  void check_closely() const;

  const std::atomic<bool>& terminate_;
  double timeout_seconds_;
  int64_t deadline_ = kNever;  // in nanoseconds
};

}  // namespace sard
