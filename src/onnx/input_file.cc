#include "onnx/input_file.h"

#include <system_error>

#include "base/error.h"
#include "base/paths.h"

namespace sard::onnx {
namespace {

// One read takes in a file of this size, so no write can come between its parts.
constexpr int64_t kOneRead = 4096;

template <class Call>
auto reporting(std::string_view action, const std::filesystem::path& path, const Call& call) {
  try {
    return call();
  } catch (const std::system_error& error) {
    fail_file(action, path, error.code());
  }
}

}  // namespace

void fail_file(std::string_view action, const std::filesystem::path& path, std::error_code error) {
  fail(ErrorCode::kFile, "cannot {} '{}': {}", action, utf8_of(path),
       error.default_error_condition().message());
}

void fail_changed(const std::filesystem::path& path) {
  fail(ErrorCode::kFile, "'{}' changed while it was being read; try again when it is complete",
       utf8_of(path));
}

InputFile::InputFile(const std::filesystem::path& path)
    : path_(path),
      file_(reporting("open", path, [&] { return os::File::open_to_read(path); })),
      status_(reporting("open", path, [&] { return file_.status(); })) {
  using std::filesystem::file_type;
  SARD_REQUIRE(
      status_.type == file_type::regular, ErrorCode::kFile, "'{}' is {}", utf8_of(path),
      status_.type == file_type::directory ? "a folder, not a file" : "not a regular file");
  if (size() > kOneRead) os::wait_for_later_file_time(status_.changed);
}

void InputFile::read(int64_t offset, int64_t count, void* to) const {
  if (reporting("read", path_, [&] { return file_.read_at(offset, count, to); }) < count)
    fail_changed(path_);
}

std::string InputFile::read_all() const {
  std::string bytes(size(), '\0');
  read(0, size(), bytes.data());
  require_unchanged();
  return bytes;
}

void InputFile::require_unchanged() const {
  const os::FileStatus now = reporting("read", path_, [&] { return file_.status(); });
  // Gaining or losing a name also moves `changed`.
  const bool is_same = now.size == status_.size && now.modified == status_.modified &&
                       (now.changed == status_.changed || now.links != status_.links);
  if (!is_same) fail_changed(path_);
}

}  // namespace sard::onnx
