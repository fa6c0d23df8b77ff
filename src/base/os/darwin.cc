#include <dlfcn.h>
#include <mach-o/loader.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sysctl.h>

#include <algorithm>

#include "base/os/posix.h"

namespace sard::os {
namespace {

// Zero if the system has no such setting. Some are 32 bits wide, and fill the low half.
int64_t setting(const char* name) {
  int64_t value = 0;
  size_t size = sizeof(value);
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

}  // namespace

int64_t physical_memory() { return setting("hw.memsize"); }

int64_t allowed_cores() { return std::max<int64_t>(setting("hw.logicalcpu"), 1); }

// The fastest kind, since a loop would wait for its slowest task.
int64_t allowed_physical_cores() {
  const int64_t fast = setting("hw.perflevel0.physicalcpu");
  return fast > 0 ? fast : std::max<int64_t>(setting("hw.physicalcpu"), 1);
}

std::optional<int64_t> cache_bytes(int level) {
  const int64_t bytes = level == 1 ? setting("hw.perflevel0.l1dcachesize")
                                   : setting("hw.perflevel0.l2cachesize") /
                                         std::max<int64_t>(setting("hw.perflevel0.cpusperl2"), 1);
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

ArmExtensions arm_extensions() {
  return {setting("hw.optional.arm.FEAT_DotProd") != 0, setting("hw.optional.arm.FEAT_I8MM") != 0};
}

int64_t coarse_monotonic_time() { return monotonic_time(); }

bool is_main_thread() { return pthread_main_np() != 0; }

void wait_for_change(std::atomic<uint32_t>& word, uint32_t seen) { word.wait(seen); }

void wake_waiter(std::atomic<uint32_t>& word) { word.notify_one(); }

std::string build_id() {
  Dl_info library = {};
  if (dladdr(reinterpret_cast<const void*>(&build_id), &library) == 0) return {};
  const auto* header = static_cast<const mach_header_64*>(library.dli_fbase);
  const auto* next = reinterpret_cast<const char*>(header + 1);
  for (uint32_t index = 0; index < header->ncmds; ++index) {
    const auto* command = reinterpret_cast<const uuid_command*>(next);
    if (command->cmd == LC_UUID) return {std::begin(command->uuid), std::end(command->uuid)};
    next += command->cmdsize;
  }
  return {};
}

void discard_pages(void* start, int64_t bytes) { advise(start, bytes, page_bytes(), MADV_FREE); }

}  // namespace sard::os
