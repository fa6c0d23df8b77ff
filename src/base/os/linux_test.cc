#include "base/os/linux.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace sard::os {
namespace {

ContainerLimits limits_given(const std::string& memberships,
                             const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = testing::TempDir() + "cgroups" + std::to_string(getpid());
  const auto write = [](const std::filesystem::path& path, const std::string& text) {
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  };
  write(root / "proc/self/cgroup", memberships);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const ContainerLimits limits = read_container_limits(root);
  std::filesystem::remove_all(root);
  return limits;
}

TEST(Container, TheLowestLimitAlongThePathCounts) {
  const ContainerLimits limits = limits_given("0::/pod/app", {{"pod/memory.max", "1000"},
                                                              {"pod/cpu.max", "800000 100000"},
                                                              {"pod/app/memory.max", "max"},
                                                              {"pod/app/cpu.max", "250000 100000"},
                                                              {"other/memory.max", "5"}});
  EXPECT_EQ(limits.memory, 1000);
  EXPECT_EQ(limits.cores, 3);
}

TEST(Container, Version1WithItsOwnGroupAsTheMount) {
  const ContainerLimits limits =
      limits_given("5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a\n3:memory:/docker/a",
                   {{"cpu,cpuacct/cpu.cfs_quota_us", "50000"},
                    {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                    {"memory/memory.limit_in_bytes", "4096"}});
  EXPECT_EQ(limits.memory, 4096);
  EXPECT_EQ(limits.cores, 1);
}

TEST(Container, Version1WhicheverWayItsControllersAreSpelled) {
  for (const std::string listed : {"cpu,cpuacct", "cpuacct,cpu"}) {
    for (const std::string folder : {"cpu,cpuacct", "cpuacct,cpu", "cpu"}) {
      const ContainerLimits limits =
          limits_given("4:" + listed + ":/app", {{folder + "/app/cpu.cfs_quota_us", "300000"},
                                                 {folder + "/app/cpu.cfs_period_us", "100000"}});
      EXPECT_EQ(limits.cores, 3) << listed << " in " << folder;
    }
  }
}

TEST(Cores, HardwareThreadsShareOne) {
  const std::filesystem::path root = testing::TempDir() + "cores" + std::to_string(getpid());
  int cpu = 0;
  for (const char* siblings : {"0,2", "1", "0,2", "3-4", "3-4"}) {
    const auto folder =
        root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu++)) / "topology";
    std::filesystem::create_directories(folder);
    std::ofstream(folder / "thread_siblings_list") << siblings << '\n';
  }
  EXPECT_EQ(read_cores(root, 6), (std::vector<int64_t>{0, 1, 0, 3, 3, 5}));
  std::filesystem::remove_all(root);
}

TEST(Container, NoLimits) {
  const ContainerLimits limits = limits_given(
      "1:cpu:/\n0::/",
      {{"cpu.max", "max 100000"}, {"memory.max", "max"}, {"cpu/cpu.cfs_quota_us", "-1"}});
  EXPECT_FALSE(limits.memory);
  EXPECT_FALSE(limits.cores);
}

}  // namespace
}  // namespace sard::os
