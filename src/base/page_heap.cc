#include "base/page_heap.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "base/checked.h"
#include "base/huge_pages.h"
#include "base/os/os.h"
#include "base/poison.h"

namespace sard::page_heap {
namespace {

using os::kHugePageBytes;

constexpr int64_t kRegionBytes = 128 * kHugePageBytes;
constexpr int64_t kMinPages = 8;

// AddressSanitizer sees overruns only in its own heap.
constexpr bool kEnabled = !kPoisonsMemory;

thread_local int open_scopes = 0;

void unmap(char* start, int64_t bytes) {
  huge_pages::forget(start, bytes);
  os::unmap_pages(start, bytes);
}

class Heap {
 public:
  // Never destroyed, since models may outlive `main`.
  static Heap& instance() {
    static Heap* heap = [] {
      const auto unlock = [] { heap->mutex_.unlock(); };
      auto* fresh = heap = new Heap;
      huge_pages::prepare_for_forks();
      os::on_fork([] { heap->mutex_.lock(); }, unlock, unlock);
      return fresh;
    }();
    return *heap;
  }

  char* take(int64_t bytes) {
    const std::lock_guard lock(mutex_);
    auto fit = by_size_.lower_bound({bytes, nullptr});
    if (fit == by_size_.end()) {
      if (!grow(std::max(kRegionBytes, round_up(bytes, kHugePageBytes)))) return nullptr;
      fit = by_size_.lower_bound({bytes, nullptr});
      if (fit == by_size_.end()) return nullptr;
    }
    const auto [size, start] = *fit;
    erase(by_address_.find(start));
    if (size > bytes) insert(start + bytes, size - bytes);
    return start;
  }

  void keep(char* start, int64_t bytes) {
    const std::lock_guard lock(mutex_);
    insert(start, bytes);
  }

  void trim() {
    const std::lock_guard lock(mutex_);
    for (const auto& [start, bytes] : by_address_) unmap(start, bytes);
    by_address_.clear();
    by_size_.clear();
  }

 private:
  using Ranges = std::map<char*, int64_t>;

  bool grow(int64_t bytes) {
    void* mapping = os::map_pages(bytes + kHugePageBytes);
    if (mapping == nullptr) return false;
    const auto skipped =
        static_cast<int64_t>(-reinterpret_cast<uintptr_t>(mapping) % kHugePageBytes);
    char* start = static_cast<char*>(mapping) + skipped;
    if (skipped > 0) os::unmap_pages(mapping, skipped);
    os::unmap_pages(start + bytes, kHugePageBytes - skipped);
    insert(start, bytes);
    return true;
  }

  void erase(Ranges::iterator range) {
    by_size_.erase({range->second, range->first});
    by_address_.erase(range);
  }

  void insert(char* start, int64_t bytes) {
    if (const auto after = by_address_.find(start + bytes); after != by_address_.end()) {
      bytes += after->second;
      erase(after);
    }
    if (auto before = by_address_.lower_bound(start); before != by_address_.begin()) {
      --before;
      if (before->first + before->second == start) {
        start = before->first;
        bytes += before->second;
        erase(before);
      }
    }
    try {
      by_address_.emplace(start, bytes);
      by_size_.emplace(bytes, start);
    } catch (const std::bad_alloc&) {  // Destructors get here, so the range is let go instead.
      by_address_.erase(start);
      unmap(start, bytes);
    }
  }

  std::mutex mutex_;
  Ranges by_address_;  // the free ranges
  std::set<std::pair<int64_t, char*>> by_size_;
};

}  // namespace

Scope::Scope() {
  Heap::instance();  // Making it can fail, which the destructor must not.
  ++open_scopes;
}

Scope::~Scope() {
  if (--open_scopes == 0) Heap::instance().trim();
}

void* take(int64_t bytes) {
  if (!kEnabled || open_scopes == 0 || !os::has_huge_pages() ||
      bytes < kMinPages * os::page_bytes()) {
    return nullptr;
  }
  char* start = Heap::instance().take(round_up(bytes, os::page_bytes()));
  if (start != nullptr) huge_pages::supply(start, bytes);
  return start;
}

void give_back(void* data, int64_t bytes) {
  if (open_scopes > 0) {
    Heap::instance().keep(static_cast<char*>(data), round_up(bytes, os::page_bytes()));
  } else {
    unmap(static_cast<char*>(data), bytes);
  }
}

}  // namespace sard::page_heap
