// The part of linux.cc that its tests reach.
#pragma once

#include <string>
#include <vector>

#include "base/os/os.h"

namespace sard::os {

// The lowest limits of the process's control group, of either version, and of the groups above it.
// `root` is put before each path.
ContainerLimits read_container_limits(const std::string& root);

// For each CPU, the first one that shares its core.
std::vector<int64_t> read_cores(const std::string& root, int64_t cpus);

}  // namespace sard::os
