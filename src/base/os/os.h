// All that the engine asks of the operating system. Each system has one file beside this header.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace sard::os {

// Memory ------------------------------------------------------------------------------------------

// Zeroed pages, which take memory only once they are touched. Null if the system refuses.
void* map_pages(int64_t bytes);
// Any part of what map_pages gave, from a page's start.
void unmap_pages(void* start, int64_t bytes);
// Frees the memory behind the pages that lie wholly in the range. Their content is lost.
void discard_pages(void* start, int64_t bytes);

inline constexpr int64_t kHugePageBytes = int64_t{2} << 20;
// Hints for the huge pages that lie wholly in the range.
void prefer_huge_pages(void* start, int64_t bytes);
void avoid_huge_pages(void* start, int64_t bytes);

// Files -------------------------------------------------------------------------------------------

// Times are in nanoseconds since 1970.
struct FileStatus {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified = 0;
  int64_t changed = 0;  // of the content or of anything else; no program can set it
  int64_t links = 0;
  std::filesystem::file_type type = std::filesystem::file_type::unknown;

  bool operator==(const FileStatus&) const = default;
};

// Follows links. Nothing if there is no such file.
std::optional<FileStatus> file_status(const std::filesystem::path& path);

// File times advance in ticks. This waits until a write would give the file a later time than
// `changed`, which takes a few milliseconds if it has only just been written.
void wait_for_later_file_time(int64_t changed);

// Failures throw std::system_error.
class File {
 public:
  // Does not wait for a named pipe's writer.
  static File open_to_read(const std::filesystem::path& path);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  FileStatus status() const;
  // Returns fewer bytes than `count` only at the end of the file.
  int64_t read_at(int64_t offset, int64_t count, void* to) const;

 private:
  explicit File(intptr_t handle) : handle_(handle) {}

  intptr_t handle_;
};

}  // namespace sard::os
