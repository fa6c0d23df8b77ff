// Keeps a run stoppable inside a task whose work grows faster than its tensors.
#pragma once

#include <cstdint>

#include "base/run_limits.h"

namespace sard {

class WorkMeter {
 public:
  // In elements read, roughly. Throws RunStopped.
  void add(int64_t work) {
    left_ -= work;
    if (left_ >= 0) return;
    left_ = kWorkPerCheck;
    check_run_limits();
  }

 private:
  static constexpr int64_t kWorkPerCheck = int64_t{1} << 20;

  int64_t left_ = kWorkPerCheck;
};

}  // namespace sard
