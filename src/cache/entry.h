// One file of the cache: an archive's data, its index, a label for people, and a trailer. The
// file's name, without its extension, is its key.
#pragma once

#include <filesystem>
#include <set>

#include "base/archive.h"
#include "base/output_file.h"
#include "base/threads.h"

namespace sard::cache {

struct Contents {
  Archive archive;
  std::set<const std::byte*> tables;  // those of its blocks of which a run reads little
  std::string label;
};

void write_entry(OutputFile& file, std::string_view key, const Contents& contents);

class Entry {
 public:
  // Nothing if the file is missing, cannot be read or trusted, is truncated, or has a damaged
  // index.
  static std::optional<Entry> open(const std::filesystem::path& path);

  const std::string& label() const { return label_; }
  // This reads all of it.
  bool has_sound_data(Threads threads) const;
  // The data is mapped, and is charged to the budget.
  Archive into_archive() &&;

 private:
  explicit Entry(os::File file) : file_(std::move(file)) {}

  os::File file_;
  int64_t data_size_ = 0;
  std::string data_digest_;
  std::string index_;
  std::string label_;
};

}  // namespace sard::cache
