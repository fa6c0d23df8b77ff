#include "base/os/posix.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

namespace sard::os {
namespace {

constexpr intptr_t kClosed = -1;

#ifdef __linux__
constexpr clockid_t kFileClock = CLOCK_REALTIME_COARSE;
#else
constexpr clockid_t kFileClock = CLOCK_REALTIME;
#endif

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

int64_t nanoseconds(timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

FileStatus status_from(const struct stat& status) {
  using std::filesystem::file_type;
  return {.device = static_cast<uint64_t>(status.st_dev),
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

}  // namespace

int64_t nanoseconds_on(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return nanoseconds(time);
}

void advise(void* start, int64_t bytes, int64_t unit, int advice) {
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(start) % unit);
  if (bytes < skipped + unit) return;
  madvise(static_cast<char*>(start) + skipped, (bytes - skipped) / unit * unit, advice);
}

int64_t monotonic_time() { return nanoseconds_on(CLOCK_MONOTONIC); }

int64_t process_id() { return getpid(); }

bool standard_error_is_terminal() { return isatty(STDERR_FILENO) != 0; }

void use_binary_output() {}

std::filesystem::path path_in_environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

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

int64_t page_bytes() { return sysconf(_SC_PAGESIZE); }

#ifndef __EMSCRIPTEN__
void* map_pages(int64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start != MAP_FAILED ? start : nullptr;
}

void unmap_pages(void* start, int64_t bytes) { munmap(start, bytes); }
#endif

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
    const int64_t ahead = changed - nanoseconds_on(kFileClock);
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
  if (fsync(static_cast<int>(handle_)) != 0) throw_errno();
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
