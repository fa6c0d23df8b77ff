#include "onnx/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "base/error.h"

namespace sard::onnx {
namespace {

// Below this, a system call costs more than it saves.
constexpr size_t kLargePart = 32768;

}  // namespace

void fail_file(std::string_view action, const std::filesystem::path& path, int error) {
  fail(ErrorCode::kFile, "cannot {} '{}': {}", action, path.string(),
       std::generic_category().message(error));
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(const std::filesystem::path& path)
    : path_(path), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail_file("open", path, errno);
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail(ErrorCode::kFile, "'{}' is {}", path.string(),
         S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  size_ = status.st_size;
}

InputFile::~InputFile() {
  if (mapping_ != nullptr) munmap(mapping_, size_);
  close(descriptor_);
}

void InputFile::read(int64_t offset, int64_t count, void* to) const {
  for (int64_t done = 0; done < count;) {
    const ssize_t got =
        pread(descriptor_, static_cast<char*>(to) + done, count - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_file("read", path_, errno);
    SARD_REQUIRE(got > 0, ErrorCode::kFile, "'{}' was truncated while it was being read",
                 path_.string());
    done += got;
  }
}

std::string_view InputFile::map() {
  if (mapping_ == nullptr && size_ > 0) {
    void* mapping = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (mapping == MAP_FAILED) fail_file("map", path_, errno);
    mapping_ = static_cast<char*>(mapping);
  }
  return {mapping_, static_cast<size_t>(size_)};
}

void InputFile::copy(std::string_view part, void* to) const {
  if (part.size() < kLargePart) {
    std::memcpy(to, part.data(), part.size());
  } else {
    read(part.data() - mapping_, static_cast<int64_t>(part.size()), to);
  }
}

void InputFile::release(std::string_view part) const {
  if (part.size() < kLargePart) return;
  const int64_t offset = part.data() - mapping_;
  const int64_t before = offset % sysconf(_SC_PAGESIZE);
  madvise(mapping_ + offset - before, part.size() + before, MADV_DONTNEED);
}

}  // namespace sard::onnx
