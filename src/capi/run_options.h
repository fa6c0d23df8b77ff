#pragma once

#include <sard/sard.h>

#include <atomic>

#include "base/run_limits.h"

// Other threads may set these while runs read them.
struct SardRunOptions {
  std::atomic<bool> terminate = false;
  std::atomic<double> timeout_seconds = 0;
  std::atomic<bool> keeps_memory = true;
  sard::RunLimits::StopCheck stop_check = {};  // set before any run
};
