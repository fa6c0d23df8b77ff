// Writing files. The command line and the tables use this too, so its errors are not the engine's.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "base/os/os.h"

namespace sard {

// It becomes SARD_FILE_ERROR.
class CannotWrite : public std::runtime_error {
 public:
  CannotWrite(const std::filesystem::path& path, std::string_view reason);
};

// It becomes SARD_INVALID_ARGUMENT.
class WouldOverwrite : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

// Throws WouldOverwrite if both paths lead to one file.
void require_other_file(const std::filesystem::path& written, const std::filesystem::path& read);

// Writes to a temporary file beside the path, so that the path never holds a partial result. A file
// that is replaced keeps its permissions. Failures throw CannotWrite.
class OutputFile {
 public:
  enum class Target {
    kName,  // A link is replaced, like a file. Anything else is refused.
    // As a shell's `>` does: a link's file is replaced, and a pipe or a device is written directly.
    kThroughLinks,
    kGuardedName,  // Like kName, but only its owner may write the file.
  };

  explicit OutputFile(const std::filesystem::path& path, Target target = Target::kName);
  ~OutputFile();  // Removes the temporary file, unless it was committed.
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  int64_t size() const { return size_; }
  void append(std::string_view bytes);
  // Waits until the content would survive a loss of power.
  void sync();
  // Puts the file in its place.
  void commit();

 private:
  void create_temporary(std::filesystem::perms permissions);

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  std::optional<os::File> file_;
  int64_t size_ = 0;
};

}  // namespace sard
