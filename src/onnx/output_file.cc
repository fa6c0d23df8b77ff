#include "onnx/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "onnx/input_file.h"

namespace sard::onnx {

OutputFile::OutputFile(const std::filesystem::path& path) : path_(path) {
  // Renaming would replace a device or a pipe, instead of writing to it.
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  SARD_REQUIRE(!exists(status) || is_regular_file(status), ErrorCode::kFile,
               "cannot write '{}': it is not a regular file", path.string());
  static std::atomic<int64_t> serial = 0;
  do {
    temporary_ = path.parent_path() / fmt::format(".sard-{}-{}.partial", getpid(), serial++);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) fail_file("write", path_, errno);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_file("write", path_, errno);
    bytes.remove_prefix(written);
    size_ += written;
  }
}

void OutputFile::commit() {
  if (close(std::exchange(descriptor_, -1)) != 0 ||
      std::rename(temporary_.c_str(), path_.c_str()) != 0) {
    fail_file("write", path_, errno);
  }
  temporary_.clear();
}

}  // namespace sard::onnx
