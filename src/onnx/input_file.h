// Files that are being read. None is ever mapped, since another program may truncate it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/os/os.h"

namespace sard::onnx {

class InputFile {
 public:
  // Throws kFile unless the path leads to a regular file that can be read.
  explicit InputFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  const os::FileStatus& status() const { return status_; }  // when it was opened
  int64_t size() const { return status_.size; }

  void read(int64_t offset, int64_t count, void* to) const;
  // The whole file, of one version.
  std::string read_all() const;

  // Throws kFile if the file has been written to since it was opened, so that what was read may be
  // of two versions. It is no change if another file has taken its name.
  void require_unchanged() const;

 private:
  std::filesystem::path path_;
  os::File file_;
  os::FileStatus status_;
};

// Throws kFile, with the system's words for the error. The action is a verb: "open", "write".
[[noreturn]] void fail_file(std::string_view action, const std::filesystem::path& path,
                            std::error_code error);
[[noreturn]] void fail_changed(const std::filesystem::path& path);

}  // namespace sard::onnx
