// What Linux's control groups, of either version, allow this process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace sard {

struct ContainerLimits {
  std::optional<int64_t> memory;  // bytes
  std::optional<int64_t> cores;   // the CPU quota, rounded up
};

// The lowest limits of the process's group and of those above it. `root` is put before each path.
ContainerLimits read_container_limits(const std::string& root);

// As they were at the first call.
const ContainerLimits& container_limits();

// The container's memory or the machine's, whichever is less, in bytes.
int64_t available_memory();

}  // namespace sard
