// The cache's folder. Beside the prepared models, it has notes that spare work.
#pragma once

#include <vector>

#include "cache/entry.h"

namespace sard::cache {

struct Settings {
  std::optional<std::filesystem::path>
      folder;         // Unset, it is SARD_CACHE. Empty, there is no cache.
  int64_t limit = 0;  // bytes; 0: SARD_CACHE_LIMIT, or 16 GiB

  std::filesystem::path folder_or_default() const;
  int64_t limit_or_default() const;
};

class Folder {
 public:
  struct Listed {
    std::filesystem::path path;
    int64_t size;
    int64_t last_used;  // nanoseconds since 1970
    bool is_model;
  };

  // Makes it if it can. Throws if other users can write to it.
  explicit Folder(const Settings& settings);

  const std::filesystem::path& path() const { return path_; }
  int64_t limit() const { return limit_; }

  std::optional<Archive> find_model(const std::string& key) const;
  std::optional<std::vector<std::string>> find_note(const std::string& key) const;
  // These do nothing where the folder cannot be written, or has no room.
  void store_model(const std::string& key, const Contents& contents) const;
  void store_note(const std::string& key, std::vector<std::string> note) const;

  // The cache's own files, unfinished ones too, from the most recently used.
  std::vector<Listed> list() const;

 private:
  std::optional<Archive> find(const std::string& name) const;
  void make_room(int64_t bytes) const;

  std::filesystem::path path_;
  int64_t limit_;
};

}  // namespace sard::cache
