// All that the engine asks of the operating system. Each system has one file beside this header,
// and posix.cc has what all but Windows share.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace sard::os {

// The machine -------------------------------------------------------------------------------------

int64_t physical_memory();  // bytes
// Those on which this thread may run.
int64_t allowed_cores();
// The same, where the hardware threads of one core count as one.
int64_t allowed_physical_cores();
// Of a core's data cache of level 1 or 2. Nothing if the system does not say.
std::optional<int64_t> cache_bytes(int level);

// Which of Arm's instructions for bytes the processor has. Only the system can tell.
struct ArmExtensions {
  bool dotprod = false;
  bool i8mm = false;
};
ArmExtensions arm_extensions();

struct ContainerLimits {
  std::optional<int64_t> memory;  // bytes
  std::optional<int64_t> cores;   // the CPU quota, rounded up
};

// As they were at the first call.
const ContainerLimits& container_limits();

// Nanoseconds since some moment. The coarse clock is several times cheaper, and lags by a tick.
int64_t monotonic_time();
int64_t coarse_monotonic_time();

// The process -------------------------------------------------------------------------------------

int64_t process_id();
bool is_main_thread();
bool standard_error_is_terminal();
// Standard output is to get its bytes as they are, line ends included.
void use_binary_output();
// Empty if the variable is not set.
std::filesystem::path path_in_environment(const char* variable);

// Sleeps if the word is still `seen`, perhaps until it is woken. Not every std::atomic::wait
// sleeps.
void wait_for_change(std::atomic<uint32_t>& word, uint32_t seen);
void wake_waiter(std::atomic<uint32_t>& word);

// Has these called around each later fork. Any of them may be null.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// A shared library, which stays loaded for as long as a copy of the pointer lives. Throws
// std::runtime_error with the loader's words.
std::shared_ptr<void> load_library(const std::filesystem::path& path);
// The same as a bare handle, which the taker closes.
void* open_library(const std::filesystem::path& path);
// Null if it has none of that name. Without a library, it searches the whole process.
void* find_symbol(void* library, const char* name);
// The real folder of the library or program that holds this code. Empty if it cannot be found.
std::filesystem::path own_folder() noexcept;
// Bytes that tell that library or program from any other build. Empty if the linker gave it none.
std::string build_id();

// Memory ------------------------------------------------------------------------------------------

int64_t page_bytes();
// Pages that take memory only once they are touched. Null if the system refuses.
void* map_pages(int64_t bytes);
// What map_pages gave. Where there are huge pages, also any part of it, from a page's start.
void unmap_pages(void* start, int64_t bytes);
// Frees the memory behind the pages that lie wholly in the range. Their content is lost.
void discard_pages(void* start, int64_t bytes);

inline constexpr int64_t kHugePageBytes = int64_t{2} << 20;
bool has_huge_pages();
// Hints for the huge pages that lie wholly in the range. They spare most page faults and TLB
// misses.
void prefer_huge_pages(void* start, int64_t bytes);
void avoid_huge_pages(void* start, int64_t bytes);
// Moves what is in small pages there into huge ones, if it can.
void collapse_into_huge_pages(void* start, int64_t bytes);
// Takes the range's page faults all at once, if it can.
void fault_in_pages(void* start, int64_t bytes);
// For a part of a mapped file: no more of it is to become resident than is read.
void expect_sparse_reads(const void* start, int64_t bytes);

// Files -------------------------------------------------------------------------------------------

// Whether files outlast the process, and other programs can reach them.
#ifdef __EMSCRIPTEN__
inline constexpr bool kKeepsFiles = false;
#else
inline constexpr bool kKeepsFiles = true;
#endif

// Times are in nanoseconds since 1970.
struct FileStatus {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified = 0;
  int64_t changed = 0;   // of the content or of anything else; only on Windows can a program set it
  int64_t revision = 0;  // there, the number of the file's latest change
  int64_t links = 0;
  std::filesystem::file_type type = std::filesystem::file_type::unknown;
  bool others_may_write = true;  // users besides this one and the administrator

  bool operator==(const FileStatus&) const = default;
};

// Follows links. Nothing if there is no such file.
std::optional<FileStatus> file_status(const std::filesystem::path& path);

// Makes the folder, for this user alone, and any that lead to it. It does nothing where it cannot.
void create_private_folder(const std::filesystem::path& path);

// File times advance in ticks. This waits until a write would give the file a later time than
// `changed`, which takes a few milliseconds if it has only just been written.
void wait_for_later_file_time(int64_t changed);

// Failures throw std::system_error.
class File {
 public:
  // Does not wait for a named pipe's writer.
  static File open_to_read(const std::filesystem::path& path);
  // For `read`. It may be a pipe.
  static File open_stream(const std::filesystem::path& path);
  static File standard_input();
  // A pipe or a device that exists.
  static File open_to_write(const std::filesystem::path& path);
  // Nothing if the name is taken. With `perms::unknown`, it gets the usual permissions.
  static std::optional<File> create(const std::filesystem::path& path,
                                    std::filesystem::perms permissions);
  // To be written and read. No failure or signal can leave it behind.
  static File create_nameless(const std::filesystem::path& folder);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  FileStatus status() const;
  // These return fewer bytes than `count` only at the end of the file.
  int64_t read(int64_t count, void* to);
  int64_t read_at(int64_t offset, int64_t count, void* to) const;
  // Its first bytes, to be read, in pages that all processes share. The file must never change.
  std::shared_ptr<const std::byte> map(int64_t count) const;
  void write(std::string_view bytes);
  // Waits until what was written would survive a loss of power.
  void sync();
  // Unlike the destructor, it reports what could not be written.
  void close();

 private:
  explicit File(intptr_t handle) : handle_(handle) {}

  intptr_t handle_;
};

}  // namespace sard::os
