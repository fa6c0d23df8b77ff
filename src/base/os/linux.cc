#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <ctime>
#include <system_error>
#include <thread>
#include <utility>

#include "base/os/os.h"

namespace sard::os {
namespace {

constexpr intptr_t kClosed = -1;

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
                                            : file_type::unknown};
}

}  // namespace

void* map_pages(int64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start != MAP_FAILED ? start : nullptr;
}

void unmap_pages(void* start, int64_t bytes) { munmap(start, bytes); }

void discard_pages(void* start, int64_t bytes) {
  advise(start, bytes, sysconf(_SC_PAGESIZE), MADV_DONTNEED);
}

void prefer_huge_pages(void* start, int64_t bytes) {
  advise(start, bytes, kHugePageBytes, MADV_HUGEPAGE);
}

void avoid_huge_pages(void* start, int64_t bytes) {
  advise(start, bytes, kHugePageBytes, MADV_NOHUGEPAGE);
}

std::optional<FileStatus> file_status(const std::filesystem::path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return status_from(status);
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
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) throw_errno();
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

int64_t File::read_at(int64_t offset, int64_t count, void* to) const {
  int64_t done = 0;
  while (done < count) {
    const ssize_t got = pread(static_cast<int>(handle_), static_cast<char*>(to) + done,
                              count - done, offset + done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_errno();
    if (got > 0) done += got;
  }
  return done;
}

}  // namespace sard::os
