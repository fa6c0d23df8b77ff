// The times of the nodes in a session's runs.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "runtime/frame.h"

namespace sard {

class Profile final : public StepObserver {
 public:
  void step_ran(const Step& step, const Call& call, Clock::time_point start,
                Clock::time_point end) override;

  // The events since the last call, as a Chrome trace.
  std::string take_trace();

 private:
  // A profile that nobody collects stops growing here.
  static constexpr size_t kMaxEvents = 1'000'000;

  struct Event {
    const Step* step;
    Clock::time_point start;
    Clock::time_point end;
    int thread;
    double operations;
    std::string inputs;
  };

  Clock::time_point origin_ = Clock::now();
  std::mutex mutex_;
  std::vector<Event> events_;
};

}  // namespace sard
