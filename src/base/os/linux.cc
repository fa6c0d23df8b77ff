#include "base/os/linux.h"

#include <link.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <span>
#include <thread>
#include <vector>

#include "base/os/posix.h"

namespace sard::os {
namespace {

// Advice that older C libraries have no name for.
constexpr int kPopulateWrite = 23;
constexpr int kCollapse = 25;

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
  if (quota > 0 && period > 0) lower_to(limits.cores, (quota - 1) / period + 1);
}

// The folders where a hierarchy with limits may be mounted. Version 2 has one, which names no
// controllers. The kernel lists them in its own order, which need not be that of the folder's name.
std::vector<std::string> folders_for(const std::string& controllers) {
  const std::string listed = "," + controllers + ",";
  if (listed.find(",cpu,") != std::string::npos)
    return {controllers, "cpu", "cpu,cpuacct", "cpuacct,cpu"};
  if (controllers.empty() || listed.find(",memory,") != std::string::npos) return {controllers};
  return {};
}

std::string build_id_among(const dl_phdr_info& image) {
  for (const ElfW(Phdr) & segment : std::span(image.dlpi_phdr, image.dlpi_phnum)) {
    const auto aligned = [&](size_t size) {
      return size + -size % std::max<size_t>(segment.p_align, 4);
    };
    for (size_t at = 0; segment.p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto* note =
          reinterpret_cast<const ElfW(Nhdr)*>(image.dlpi_addr + segment.p_vaddr + at);
      const size_t text = aligned(sizeof(*note) + note->n_namesz);
      if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4)
        return {reinterpret_cast<const char*>(note) + text, note->n_descsz};
      at += text + aligned(note->n_descsz);
    }
  }
  return {};
}

}  // namespace

int64_t physical_memory() { return sysconf(_SC_PHYS_PAGES) * page_bytes(); }

int64_t allowed_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0
             ? CPU_COUNT(&allowed)
             : std::max(1U, std::thread::hardware_concurrency());
}

std::vector<int64_t> read_cores(const std::string& root, int64_t cpus) {
  std::vector<int64_t> cores;
  for (int64_t cpu = 0; cpu < cpus; ++cpu) {
    std::ifstream siblings(root + "/sys/devices/system/cpu/cpu" + std::to_string(cpu) +
                           "/topology/thread_siblings_list");
    int64_t first = 0;
    cores.push_back(siblings >> first ? first : cpu);
  }
  return cores;
}

int64_t allowed_physical_cores() {
  static const auto& core_of = *new std::vector(read_cores("", sysconf(_SC_NPROCESSORS_CONF)));
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return allowed_cores();
  std::set<int64_t> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cores.insert(cpu < std::ssize(core_of) ? core_of[cpu] : cpu);
  }
  return std::ssize(cores);
}

std::optional<int64_t> cache_bytes(int level) {
  const int64_t reported = sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? std::optional(reported) : std::nullopt;
}

ArmExtensions arm_extensions() {
  constexpr int kDotprodBit = 20;
  constexpr int kI8mmBit = 13;
  return {(getauxval(AT_HWCAP) >> kDotprodBit & 1) != 0,
          (getauxval(AT_HWCAP2) >> kI8mmBit & 1) != 0};
}

ContainerLimits read_container_limits(const std::string& root) {
  ContainerLimits limits;
  std::ifstream memberships(root + "/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(memberships, number, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, group)) {
    if (!group.starts_with('/')) continue;
    for (const std::string& folder : folders_for(controllers)) {
      std::string mount = root + "/sys/fs/cgroup/";
      mount += folder;
      // Inside a container, the group's own folder is often mounted as the topmost one.
      for (std::string part = group == "/" ? "" : group; !part.empty(); part.erase(part.rfind('/')))
        read_group(mount + part, limits);
      read_group(mount, limits);
    }
  }
  return limits;
}

const ContainerLimits& container_limits() {
  static const ContainerLimits limits = read_container_limits("");
  return limits;
}

int64_t coarse_monotonic_time() { return nanoseconds_on(CLOCK_MONOTONIC_COARSE); }

bool is_main_thread() { return syscall(SYS_gettid) == getpid(); }

void wait_for_change(std::atomic<uint32_t>& word, uint32_t seen) { word.wait(seen); }

void wake_waiter(std::atomic<uint32_t>& word) { word.notify_one(); }

std::string build_id() {
  std::string id;
  dl_iterate_phdr(
      [](dl_phdr_info* image, size_t, void* found) {
        const auto holds_this = [&](const ElfW(Phdr) & segment) {
          return segment.p_type == PT_LOAD &&
                 reinterpret_cast<uintptr_t>(&build_id_among) - image->dlpi_addr - segment.p_vaddr <
                     segment.p_memsz;
        };
        if (std::ranges::none_of(std::span(image->dlpi_phdr, image->dlpi_phnum), holds_this))
          return 0;
        *static_cast<std::string*>(found) = build_id_among(*image);
        return 1;
      },
      &id);
  return id;
}

void discard_pages(void* start, int64_t bytes) {
  advise(start, bytes, page_bytes(), MADV_DONTNEED);
}

bool has_huge_pages() { return true; }

void prefer_huge_pages(void* start, int64_t bytes) {
  advise(start, bytes, kHugePageBytes, MADV_HUGEPAGE);
}

void avoid_huge_pages(void* start, int64_t bytes) {
  advise(start, bytes, kHugePageBytes, MADV_NOHUGEPAGE);
}

void collapse_into_huge_pages(void* start, int64_t bytes) {
  for (const int advice : {MADV_HUGEPAGE, kCollapse}) advise(start, bytes, kHugePageBytes, advice);
}

void fault_in_pages(void* start, int64_t bytes) {
  advise(start, bytes, page_bytes(), kPopulateWrite);
}

void expect_sparse_reads(const void* start, int64_t bytes) {
  for (const int advice : {MADV_RANDOM, MADV_NOHUGEPAGE})
    advise(const_cast<void*>(start), bytes, page_bytes(), advice);
}

}  // namespace sard::os
