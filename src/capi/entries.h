#pragma once

#include <sard/sard.h>

#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace sard::capi {

// Owns the text of a list of SardEntry.
class Entries {
 public:
  Entries() = default;
  Entries(const Entries&) = delete;
  Entries& operator=(const Entries&) = delete;

  void add(std::string_view key, std::string_view value) {
    rows_.push_back({texts_.emplace_back(key).c_str(), texts_.emplace_back(value).c_str()});
  }

  // Null `entries` are an empty list.
  static const SardEntry* expose(const Entries* entries, size_t* count) {
    if (count != nullptr) *count = entries != nullptr ? entries->rows_.size() : 0;
    return entries != nullptr ? entries->rows_.data() : nullptr;
  }

 private:
  std::deque<std::string> texts_;
  std::vector<SardEntry> rows_;
};

}  // namespace sard::capi
