#pragma once

#include <sard/sard.h>

#include <atomic>

// Other threads may set these while runs read them.
struct SardRunOptions {
  std::atomic<bool> terminate = false;
  std::atomic<double> timeout_seconds = 0;
};
