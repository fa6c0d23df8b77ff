#include "cache/folder.h"

#include <charconv>
#include <chrono>
#include <cstring>
#include <system_error>

#include "base/paths.h"
#include "cache/digest.h"

namespace sard::cache {
namespace {

namespace fs = std::filesystem;

constexpr const char* kModel = ".prepared";
constexpr const char* kNote = ".note";
constexpr int64_t kBlockBytes = 4096;  // that the smallest file takes

bool is_unfinished(const fs::path& path) {
  return utf8_of(path.filename()).starts_with(".sard-") && path.extension() == ".partial";
}

}  // namespace

fs::path Settings::folder_or_default() const {
  return folder.value_or(os::path_in_environment("SARD_CACHE"));
}

int64_t Settings::limit_or_default() const {
  const char* text = std::getenv("SARD_CACHE_LIMIT");
  if (limit > 0 || text == nullptr || *text == '\0') return limit > 0 ? limit : int64_t{16} << 30;
  const char* end = text + std::strlen(text);
  int64_t bytes = 0;
  SARD_REQUIRE(std::from_chars(text, end, bytes).ptr == end && bytes > 0,
               ErrorCode::kInvalidArgument,
               "SARD_CACHE_LIMIT is '{}', but must be a number of bytes", text);
  return bytes;
}

Folder::Folder(const Settings& settings)
    : path_(settings.folder_or_default()), limit_(settings.limit_or_default()) {
  SARD_REQUIRE(!path_.empty(), ErrorCode::kInvalidArgument,
               "there is no cache; name its folder, or set SARD_CACHE");
  if (!os::file_status(path_)) os::create_private_folder(path_);
  const std::optional<os::FileStatus> status = os::file_status(path_);
  if (!status) return;
  SARD_REQUIRE(status->type == fs::file_type::directory, ErrorCode::kFile,
               "the cache '{}' is not a folder", utf8_of(path_));
  SARD_REQUIRE(
      !status->others_may_write, ErrorCode::kFile,
      "other users can write to the cache folder '{}', and could make this program run their code; "
      "choose a folder of your own, or run `chmod go-w` on it",
      utf8_of(path_));
}

std::optional<Archive> Folder::find(const std::string& name) const try {
  std::optional<Entry> entry = Entry::open(path_ / name);
  if (!entry) return std::nullopt;
  std::error_code read_only;
  fs::last_write_time(path_ / name, fs::file_time_type::clock::now(), read_only);
  return std::move(*entry).into_archive();
} catch (const std::system_error&) {
  return std::nullopt;
}

std::optional<Archive> Folder::find_model(const std::string& key) const {
  return find(key + kModel);
}

std::optional<std::vector<std::string>> Folder::find_note(const std::string& key) const {
  std::optional<Archive> archive = find(key + kNote);
  if (!archive) return std::nullopt;
  std::vector<std::string> note;
  (*archive)(note);
  return note;
}

void Folder::store_model(const std::string& key, const Contents& contents) const try {
  const int64_t size = contents.archive.data_size() + std::ssize(contents.archive.index()) +
                       std::ssize(contents.label) + 2 * kBlockBytes;
  const fs::path path = path_ / (key + kModel);
  if (size > limit_ || Entry::open(path)) return;
  OutputFile file(path, OutputFile::Target::kGuardedName);
  make_room(size);
  write_entry(file, key, contents);
  file.sync();  // A load does not check the data.
  // Another process may have been quicker, and its pages are the ones to share.
  if (!Entry::open(path)) file.commit();
} catch (const CannotWrite&) {
  return;
}

void Folder::store_note(const std::string& key, std::vector<std::string> note) const try {
  Contents contents;
  contents.archive(note);
  OutputFile file(path_ / (key + kNote), OutputFile::Target::kGuardedName);
  make_room(kBlockBytes);
  write_entry(file, key, contents);
  file.commit();
} catch (const CannotWrite&) {
  return;
}

std::vector<Folder::Listed> Folder::list() const {
  std::vector<Listed> files;
  std::error_code error;
  for (fs::directory_iterator next(path_, error); !error && next != fs::directory_iterator();
       next.increment(error)) {
    const fs::path& path = next->path();
    const bool has_key = utf8_of(path.stem()).size() == kDigestLength;
    const bool is_model = has_key && path.extension() == kModel;
    if (!is_model && !(has_key && path.extension() == kNote) && !is_unfinished(path)) continue;
    if (const auto status = os::file_status(path))
      files.push_back({path, status->size, status->modified, is_model});
  }
  std::ranges::sort(files, std::greater(), &Listed::last_used);
  return files;
}

// What a killed process has left goes too. A process that has mapped a file keeps it.
void Folder::make_room(int64_t bytes) const {
  using namespace std::chrono;
  const int64_t abandoned =
      nanoseconds((system_clock::now() - minutes(10)).time_since_epoch()).count();
  for (const Listed& file : list()) {
    if (!is_unfinished(file.path)) bytes += round_up(file.size, kBlockBytes);
    std::error_code ignored;
    if (is_unfinished(file.path) ? file.last_used < abandoned : bytes > limit_)
      fs::remove(file.path, ignored);
  }
}

}  // namespace sard::cache
