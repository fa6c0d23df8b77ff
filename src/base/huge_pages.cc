#include "base/huge_pages.h"

#include <mutex>
#include <set>
#include <thread>

#include "base/os/os.h"

namespace sard::huge_pages {
namespace {

using os::kHugePageBytes;
using Clock = std::chrono::steady_clock;

// Long enough for most loads and their first run.
constexpr std::chrono::milliseconds kPause{500};
// In the life of a process. One that goes on loading gains from huge pages that it can reuse.
constexpr int kMostPostponed = 256;

class Postponed {
 public:
  // Never destroyed, since its thread may outlive `main`.
  static Postponed& instance() {
    static Postponed* postponed = [] {
      // Moving a page would end its sharing with the other process.
      const auto give_up = [] {
        postponed->pages_.clear();
        postponed->mutex_.unlock();
      };
      auto* fresh = postponed = new Postponed;
      os::on_fork([] { postponed->mutex_.lock(); }, give_up, give_up);
      return fresh;
    }();
    return *postponed;
  }

  void pause() {
    const std::lock_guard lock(mutex_);
    resumes_ = Clock::now() + kPause;
  }

  bool try_add(char* page) noexcept try {
    const std::lock_guard lock(mutex_);
    if (Clock::now() >= resumes_ || total_ >= kMostPostponed) return false;
    if (pages_.empty()) std::thread([this] { collapse_all(); }).detach();
    if (pages_.insert(page).second) ++total_;
    return true;
  } catch (const std::exception&) {
    return false;
  }

  void erase(char* start, int64_t bytes) {
    const std::lock_guard lock(mutex_);
    pages_.erase(pages_.upper_bound(start - kHugePageBytes), pages_.lower_bound(start + bytes));
  }

 private:
  void collapse_all() {
    for (std::unique_lock lock(mutex_); !pages_.empty(); lock.lock()) {
      const Clock::time_point resumes = resumes_;
      char* page = Clock::now() >= resumes ? pages_.extract(pages_.begin()).value() : nullptr;
      lock.unlock();
      page != nullptr ? os::collapse_into_huge_pages(page, kHugePageBytes)
                      : std::this_thread::sleep_until(resumes);
    }
  }

  std::mutex mutex_;
  std::set<char*> pages_;
  int total_ = 0;
  Clock::time_point resumes_;
};

}  // namespace

void supply(char* start, int64_t bytes, std::chrono::microseconds slow_fault) {
  Postponed& postponed = Postponed::instance();
  // A page is the concern of the range that holds its first byte.
  for (char* page = start + -reinterpret_cast<uintptr_t>(start) % kHugePageBytes;
       page < start + bytes; page += kHugePageBytes) {
    if (postponed.try_add(page)) {
      os::avoid_huge_pages(page, kHugePageBytes);
      os::fault_in_pages(page, kHugePageBytes);
      continue;
    }
    os::prefer_huge_pages(page, kHugePageBytes);
    const Clock::time_point began = Clock::now();
    os::fault_in_pages(page, os::page_bytes());
    if (Clock::now() - began > slow_fault) postponed.pause();
  }
}

void forget(char* start, int64_t bytes) { Postponed::instance().erase(start, bytes); }

void prepare_for_forks() { Postponed::instance(); }

}  // namespace sard::huge_pages
