#include "base/container.h"

#include <algorithm>
#include <fstream>

#include "base/memory.h"

namespace sard {
namespace {

struct FileNumbers {
  int64_t first = 0;  // stays 0 for "max", and for a missing file
  int64_t second = 0;
};

FileNumbers read_numbers(const std::string& path) {
  FileNumbers numbers;
  std::ifstream(path) >> numbers.first >> numbers.second;
  return numbers;
}

void lower_to(std::optional<int64_t>& limit, int64_t value) {
  if (value > 0) limit = std::min(limit.value_or(value), value);
}

void read_group(const std::string& folder, ContainerLimits& limits) {
  lower_to(limits.memory, read_numbers(folder + "/memory.max").first);
  lower_to(limits.memory, read_numbers(folder + "/memory.limit_in_bytes").first);
  auto [quota, period] = read_numbers(folder + "/cpu.max");
  if (quota <= 0) {
    quota = read_numbers(folder + "/cpu.cfs_quota_us").first;
    period = quota > 0 ? read_numbers(folder + "/cpu.cfs_period_us").first : 0;
  }
  if (quota > 0 && period > 0) lower_to(limits.cores, ceil_div(quota, period));
}

// Version 2 has one hierarchy, which names no controllers.
bool may_hold_limits(const std::string& controllers) {
  const std::string listed = "," + controllers + ",";
  return controllers.empty() || listed.find(",cpu,") != std::string::npos ||
         listed.find(",memory,") != std::string::npos;
}

}  // namespace

ContainerLimits read_container_limits(const std::string& root) {
  ContainerLimits limits;
  std::ifstream memberships(root + "/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(memberships, number, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, group)) {
    if (!may_hold_limits(controllers) || !group.starts_with('/')) continue;
    std::string mount = root + "/sys/fs/cgroup/";
    mount += controllers;
    // Inside a container, the group's own folder is often mounted as the topmost one.
    if (group == "/") group.clear();
    for (; !group.empty(); group.erase(group.rfind('/'))) read_group(mount + group, limits);
    read_group(mount, limits);
  }
  return limits;
}

const ContainerLimits& container_limits() {
  static const ContainerLimits limits = read_container_limits("");
  return limits;
}

int64_t available_memory() {
  return std::min(physical_memory(), container_limits().memory.value_or(INT64_MAX));
}

}  // namespace sard
