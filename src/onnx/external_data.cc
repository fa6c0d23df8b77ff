#include "onnx/external_data.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/paths.h"
#include "onnx/file_kinds.h"

namespace sard::onnx {
namespace {

namespace fs = std::filesystem;

int64_t parse_byte_count(std::string_view key, std::string_view text) {
  int64_t number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
  SARD_REQUIRE(result.ec == std::errc() && result.ptr == text.data() + text.size() && number >= 0,
               "the external data's {} is '{}', which is not a number of bytes", key, text);
  return number;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
             folder.end();
}

void refuse_lfs_pointer(const InputFile& file, std::string_view location) {
  std::array<char, 64> head = {};
  file.read(0, std::min<int64_t>(file.size(), head.size()), head.data());
  SARD_REQUIRE(!is_lfs_pointer({head.data(), head.size()}), ErrorCode::kFile,
               "the external data file '{}' is a Git LFS pointer, not the data itself; run `git "
               "lfs pull`, or download the real file",
               location);
}

}  // namespace

void ExternalRange::set(std::string_view key, std::string_view value) {
  if (key == "location") location = value;
  if (key == "offset") offset = parse_byte_count(key, value);
  if (key == "length") length = parse_byte_count(key, value);
}

fs::path ExternalData::resolve(std::string_view location) const {
  SARD_REQUIRE(!location.empty() && location.find('\0') == std::string_view::npos,
               "the external data has no valid location");
  SARD_REQUIRE(
      !folder_.empty(), ErrorCode::kFile,
      "the external data file '{}' cannot be found, because the model was given as bytes; "
      "load the model from its path, or name its folder in the external_data_folder option",
      location);
  const fs::path relative = path_of(location);
  const bool climbs = std::any_of(relative.begin(), relative.end(),
                                  [](const fs::path& part) { return part == ".."; });
  SARD_REQUIRE(!relative.has_root_path() && !climbs,
               "the external data location '{}' is outside the model's folder; it must be a "
               "relative path without '..'",
               location);
  std::error_code error;
  fs::path file = fs::canonical(folder_ / relative, error);
  SARD_REQUIRE(error != std::errc::no_such_file_or_directory, ErrorCode::kFile,
               "the external data file '{}' is missing; it holds the model's weights, so put it in "
               "the folder '{}'",
               location, utf8_of(folder_));
  if (error) fail_file("open the external data file", folder_ / relative, error);
  // In the Hugging Face cache, the model and its data are links into one other folder.
  const bool beside_real_model =
      !model_.empty() && file.parent_path() == fs::canonical(model_, error).parent_path();
  SARD_REQUIRE(beside_real_model || lies_in(file, fs::canonical(folder_, error)),
               "the external data file '{}' is a link that leads outside the model's folder; put "
               "the file itself there",
               location);
  return file;
}

const InputFile& ExternalData::open(const ExternalRange& range, int64_t bytes) {
  if (!file_ || range.location != location_) {
    const fs::path path = resolve(range.location);
    file_.emplace(path);
    location_ = range.location;
    opened_.try_emplace(location_, Opened{path, file_->status()});
    refuse_lfs_pointer(*file_, location_);
  }
  // Some writers give a length of zero when they mean none.
  SARD_REQUIRE(range.length.value_or(0) == 0 || *range.length == bytes,
               "the external data has a length of {} bytes, but the shape needs {}", *range.length,
               bytes);
  SARD_REQUIRE(range.offset <= file_->size() - bytes, ErrorCode::kFile,
               "the external data file '{}' has {} bytes, but {} are needed at offset {}; it is "
               "truncated or belongs to another model",
               location_, file_->size(), bytes, range.offset);
  return *file_;
}

std::map<std::string, std::string> ExternalData::opened() const {
  std::map<std::string, std::string> paths;
  for (const auto& [location, file] : opened_) paths[location] = utf8_of(file.real_path);
  return paths;
}

void ExternalData::require_unchanged(const InputFile* model) const {
  if (opened_.empty() || !os::kKeepsFiles) return;
  if (model != nullptr && os::file_status(model->path()) != model->status())
    fail_changed(model->path());
  const auto now = std::chrono::system_clock::now();
  for (const auto& [location, file] : opened_) {
    // It may have been replaced before its turn came. A time after now is another machine's.
    const std::chrono::sys_time<std::chrono::nanoseconds> changed(
        std::chrono::nanoseconds(file.status.changed));
    if ((started_ < changed && changed <= now) ||
        os::file_status(folder_ / path_of(location)) != file.status)
      fail_changed(folder_ / path_of(location));
  }
}

}  // namespace sard::onnx
