// Fails each allocation of a load and a run in turn. The model's inputs must have defaults.
#include <cstdio>
#include <sard/sard.hpp>

#include "counted_heap.h"

namespace sard::testing {
namespace {

void require(bool condition, const char* complaint, int64_t allocation) {
  if (condition) return;
  throw std::runtime_error("allocation " + std::to_string(allocation) + ": " + complaint + " (" +
                           sard_last_error() + ")");
}

class Trials {
 public:
  explicit Trials(const char* path) : path_(path) {
    options_.set_threads(1);
    expected_ = Session(path, options_).run(std::span<const Value>());
    // The thread's last message keeps its memory, so it gets all that it needs beforehand.
    SardSession* none = nullptr;
    sard_session_load(std::string(4000, 'x').c_str(), nullptr, &none);
  }

  // Returns the number of allocations.
  int64_t fail_each(bool lasts) {
    for (int64_t allocation = 0;; ++allocation) {
      const int64_t before = live_allocations();
      const bool failed = try_failing(allocation, lasts);
      require(live_allocations() == before, "memory has leaked", allocation);
      if (!failed) return allocation;
    }
  }

  int64_t absorbed() const { return absorbed_; }

 private:
  bool try_failing(int64_t allocation, bool lasts) {
    SardSession* session = nullptr;
    std::vector<SardValue*> results(expected_.size());
    const auto run = [&] {
      return sard_session_run(session, nullptr, nullptr, 0, results.data(), results.size());
    };
    fail_allocation_after(allocation, lasts);
    SardStatus status = sard_session_load(path_, options_.handle(), &session);
    if (status == SARD_OK) status = run();
    const bool failed = stop_failing_allocations();
    require(status == SARD_OK || (failed && status == SARD_OUT_OF_MEMORY), "the error is wrong",
            allocation);
    // Some memory is optional: a constant that cannot be folded is left to the run.
    if (failed && status == SARD_OK) ++absorbed_;
    if (session == nullptr) return failed;
    require(status == SARD_OK || run() == SARD_OK, "the session no longer works", allocation);
    for (size_t at = 0; at < results.size(); ++at) {
      require(same(Value(results[at]), expected_[at]), "a result is wrong", allocation);
    }
    sard_session_release(session);
    return failed;
  }

  static bool same(ValueRef left, ValueRef right) {
    if (left.size() != right.size() || left.item_count() != right.item_count()) return false;
    if (left.type() != SARD_STRING) return std::ranges::equal(left.bytes(), right.bytes());
    for (size_t at = 0; at < left.size(); ++at) {
      if (left.string(at) != right.string(at)) return false;
    }
    return true;
  }

  const char* path_;
  Options options_;
  std::vector<Value> expected_;
  int64_t absorbed_ = 0;
};

}  // namespace
}  // namespace sard::testing

// Prints the number of allocations, and how many of their failures were got around.
int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: fail_allocations MODEL");
  sard::testing::Trials trials(argv[1]);
  const int64_t allocations = trials.fail_each(false);
  std::printf("%ld %ld\n", allocations, trials.absorbed());
  trials.fail_each(true);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
