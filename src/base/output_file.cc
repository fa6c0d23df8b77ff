#include "base/output_file.h"

#include <fmt/format.h>

#include <atomic>
#include <system_error>

#include "base/paths.h"

namespace sard {
namespace {

namespace fs = std::filesystem;

template <class Call>
void writing(const fs::path& path, const Call& call) {
  try {
    call();
  } catch (const std::system_error& error) {
    throw CannotWrite(path, error.code().message());
  }
}

}  // namespace

CannotWrite::CannotWrite(const fs::path& path, std::string_view reason)
    : runtime_error(fmt::format("cannot write '{}': {}", utf8_of(path), reason)) {}

void require_other_file(const fs::path& written, const fs::path& read) {
  std::error_code either_is_missing;
  if (!fs::equivalent(written, read, either_is_missing)) return;
  throw WouldOverwrite(
      fmt::format("writing '{}' would overwrite the input; choose another name", utf8_of(written)));
}

OutputFile::OutputFile(const fs::path& path, Target target) : path_(path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  // Renaming would replace a device or a pipe, instead of writing to it.
  const bool can_rename = !exists(status) || is_regular_file(status);
  if (!can_rename && target != Target::kThroughLinks)
    throw CannotWrite(path, "it is not a regular file");
  writing(path, [&] {
    if (!can_rename) {
      file_ = os::File::open_to_write(path);
      return;
    }
    if (target == Target::kThroughLinks) path_ = fs::weakly_canonical(fs::absolute(path));
    constexpr auto kGuarded = static_cast<fs::perms>(0644);
    create_temporary(target == Target::kGuardedName ? kGuarded
                     : exists(status)               ? status.permissions()
                                                    : fs::perms::unknown);
  });
}

void OutputFile::create_temporary(fs::perms permissions) {
  static std::atomic<int64_t> serial = 0;
  while (!file_) {
    temporary_ =
        path_.parent_path() / fmt::format(".sard-{}-{}.partial", os::process_id(), serial++);
    file_ = os::File::create(temporary_, permissions);
  }
}

OutputFile::~OutputFile() {
  file_.reset();
  std::error_code ignored;
  if (!temporary_.empty()) fs::remove(temporary_, ignored);
}

void OutputFile::append(std::string_view bytes) {
  writing(path_, [&] { file_.value().write(bytes); });
  size_ += std::ssize(bytes);
}

void OutputFile::sync() {
  writing(path_, [&] { file_.value().sync(); });
}

void OutputFile::commit() {
  writing(path_, [&] {
    file_.value().close();
    if (!temporary_.empty()) fs::rename(temporary_, path_);
  });
  temporary_.clear();
}

}  // namespace sard
