#include "base/os/linux.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <set>
#include <span>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace sard::os {
namespace {

constexpr intptr_t kClosed = -1;
// Advice that older C libraries have no name for.
constexpr int kPopulateWrite = 23;
constexpr int kCollapse = 25;

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

int64_t nanoseconds(timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

int64_t nanoseconds_on(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return nanoseconds(time);
}

// Gives the advice for the whole units within the range.
void advise(void* start, int64_t bytes, int64_t unit, int advice) {
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(start) % unit);
  if (bytes < skipped + unit) return;
  madvise(static_cast<char*>(start) + skipped, (bytes - skipped) / unit * unit, advice);
}

FileStatus status_from(const struct stat& status) {
  using std::filesystem::file_type;
  return {.device = status.st_dev,
          .inode = status.st_ino,
          .size = status.st_size,
          .modified = nanoseconds(status.st_mtim),
          .changed = nanoseconds(status.st_ctim),
          .links = static_cast<int64_t>(status.st_nlink),
          .type = S_ISREG(status.st_mode)   ? file_type::regular
                  : S_ISDIR(status.st_mode) ? file_type::directory
                                            : file_type::unknown,
          .others_may_write = (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 ||
                              (status.st_uid != 0 && status.st_uid != geteuid())};
}

int open_descriptor(const std::filesystem::path& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC);
  if (descriptor < 0) throw_errno();
  return descriptor;
}

// Repeats a read or a write, which gets the bytes done so far, until all are done or the file ends.
template <class Call>
int64_t transfer(int64_t count, const Call& call) {
  int64_t done = 0;
  while (done < count) {
    const ssize_t moved = call(done);
    if (moved == 0) break;
    if (moved < 0 && errno != EINTR) throw_errno();
    if (moved > 0) done += moved;
  }
  return done;
}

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

int64_t monotonic_time() { return nanoseconds_on(CLOCK_MONOTONIC); }

int64_t coarse_monotonic_time() { return nanoseconds_on(CLOCK_MONOTONIC_COARSE); }

int64_t process_id() { return getpid(); }

bool is_main_thread() { return syscall(SYS_gettid) == getpid(); }

bool standard_error_is_terminal() { return isatty(STDERR_FILENO) != 0; }

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

void* open_library(const std::filesystem::path& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw std::runtime_error(dlerror());
  return handle;
}

std::shared_ptr<void> load_library(const std::filesystem::path& path) {
  return {open_library(path), dlclose};
}

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

std::filesystem::path own_folder() noexcept {
  Dl_info library = {};
  std::error_code ignored;
  if (dladdr(reinterpret_cast<const void*>(&own_folder), &library) == 0) return {};
  return std::filesystem::canonical(library.dli_fname, ignored).parent_path();
}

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

int64_t page_bytes() { return sysconf(_SC_PAGESIZE); }

void* map_pages(int64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start != MAP_FAILED ? start : nullptr;
}

void unmap_pages(void* start, int64_t bytes) { munmap(start, bytes); }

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

std::optional<FileStatus> file_status(const std::filesystem::path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return status_from(status);
}

void create_private_folder(const std::filesystem::path& path) {
  std::filesystem::path made;
  for (const std::filesystem::path& part : path) mkdir((made /= part).c_str(), S_IRWXU);
}

void wait_for_later_file_time(int64_t changed) {
  // A time that is further ahead than this comes from another machine's clock.
  constexpr int64_t kLongestTick = 10'000'000;
  for (;;) {
    const int64_t ahead = changed - nanoseconds_on(CLOCK_REALTIME_COARSE);
    if (ahead < 0 || ahead > kLongestTick) return;
    std::this_thread::sleep_for(std::chrono::microseconds(250));
  }
}

File File::open_to_read(const std::filesystem::path& path) {
  return File(open_descriptor(path, O_RDONLY | O_NONBLOCK));
}

File File::open_stream(const std::filesystem::path& path) {
  return File(open_descriptor(path, O_RDONLY));
}

File File::standard_input() {
  const int descriptor = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) throw_errno();
  return File(descriptor);
}

File File::open_to_write(const std::filesystem::path& path) {
  return File(open_descriptor(path, O_WRONLY));
}

std::optional<File> File::create(const std::filesystem::path& path,
                                 std::filesystem::perms permissions) {
  const bool is_usual = permissions == std::filesystem::perms::unknown;
  const mode_t mode = is_usual ? 0666 : static_cast<mode_t>(permissions);
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0 && errno == EEXIST) return std::nullopt;
  if (descriptor < 0) throw_errno();
  if (!is_usual) fchmod(descriptor, mode);  // The umask may have taken some away.
  return File(descriptor);
}

File File::create_nameless(const std::filesystem::path& folder) {
  std::string name = folder / ".sard-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) throw_errno();
  unlink(name.c_str());
  return File(descriptor);
}

File::File(File&& other) noexcept : handle_(std::exchange(other.handle_, kClosed)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(handle_, other.handle_);
  return *this;
}

File::~File() {
  if (handle_ != kClosed) ::close(static_cast<int>(handle_));
}

FileStatus File::status() const {
  struct stat status = {};
  if (fstat(static_cast<int>(handle_), &status) != 0) throw_errno();
  return status_from(status);
}

int64_t File::read(int64_t count, void* to) {
  return transfer(count, [&](int64_t done) {
    return ::read(static_cast<int>(handle_), static_cast<char*>(to) + done, count - done);
  });
}

int64_t File::read_at(int64_t offset, int64_t count, void* to) const {
  return transfer(count, [&](int64_t done) {
    return pread(static_cast<int>(handle_), static_cast<char*>(to) + done, count - done,
                 offset + done);
  });
}

std::shared_ptr<const std::byte> File::map(int64_t count) const {
  void* start = mmap(nullptr, count, PROT_READ, MAP_SHARED, static_cast<int>(handle_), 0);
  if (start == MAP_FAILED) throw_errno();
  prefer_huge_pages(start, count);
  return {static_cast<std::byte*>(start), [count](std::byte* pages) { munmap(pages, count); }};
}

void File::sync() {
  if (fdatasync(static_cast<int>(handle_)) != 0) throw_errno();
}

void File::write(std::string_view bytes) {
  const int64_t written = transfer(std::ssize(bytes), [&](int64_t done) {
    return ::write(static_cast<int>(handle_), bytes.data() + done, bytes.size() - done);
  });
  if (written < std::ssize(bytes)) throw std::system_error(ENOSPC, std::generic_category());
}

void File::close() {
  if (::close(static_cast<int>(std::exchange(handle_, kClosed))) != 0) throw_errno();
}

}  // namespace sard::os
