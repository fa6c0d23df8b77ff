#include "base/threads.h"

#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <system_error>
#include <thread>

#include "base/charges.h"
#include "base/memory.h"
#include "base/os/os.h"
#include "base/run_limits.h"

namespace sard {
namespace {

// Long enough to bridge the serial stretches of a run, short enough that an idle process sleeps.
constexpr std::chrono::microseconds kSpinTime{1000};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins until `done()` or for kSpinTime, and says which.
template <class Predicate>
bool spin_until(const Predicate& done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spin = 0; spin < 64; ++spin) {
      if (done()) return true;
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

class Pool {
 public:
  // The pool is never destroyed, so exiting with runs in flight is harmless. A forked child has
  // none of its threads, and starts a new one.
  static Pool& instance() {
    static Pool* pool = [] {
      os::on_fork(nullptr, nullptr, [] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  // Returns false, having done nothing, when another job holds the pool.
  bool try_run(int workers, int64_t tasks, FunctionRef<void(int64_t, int)> body) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    start_threads(workers);
    for (int worker = 0; worker < workers; ++worker) {
      shares_[worker].next.store(
          tasks / workers * worker + std::min<int64_t>(worker, tasks % workers),
          std::memory_order_relaxed);
      shares_[worker].end =
          tasks / workers * (worker + 1) + std::min<int64_t>(worker + 1, tasks % workers);
    }
    body_ = &body;
    budget_ = MemoryBudget::current();
    limits_ = RunLimits::current();
    workers_ = workers;
    failed_.store(false, std::memory_order_relaxed);
    gate_.store(kOpen, std::memory_order_release);
    for (int worker = 1; worker < workers; ++worker) wake(shares_[worker]);

    work(0);

    // Only workers that have entered are waited for: one that is slow to wake costs nothing.
    gate_.fetch_and(~kOpen, std::memory_order_acq_rel);
    const auto all_left = [&] { return gate_.load(std::memory_order_acquire) == 0; };
    while (!all_left() && !spin_until(all_left)) std::this_thread::yield();
    if (text_charge_.load(std::memory_order_relaxed) != 0) {
      adopt_text_charge(text_charge_.exchange(0, std::memory_order_relaxed));
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  static constexpr uint32_t kOpen = 1U << 31;  // The rest of `gate_` counts the workers inside.

  // A worker's own run of tasks, which the others help with once theirs are done.
  struct alignas(64) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
    std::atomic<uint32_t> calls = 0;
    std::atomic<bool> asleep = false;
  };

  static void wake(Share& share) {
    share.calls.fetch_add(1);
    if (share.asleep.load()) share.calls.notify_one();
  }

  void start_threads(int workers) {
    try {
      for (; started_ < workers; ++started_) {
        std::thread([this, worker = started_] { serve(worker); }).detach();
      }
    } catch (const std::exception&) {
      return;  // The threads that exist take over the missing ones' shares.
    }
  }

  [[noreturn]] void serve(int worker) {
    Share& share = shares_[worker];
    for (uint32_t seen = 0;;) {
      if (!spin_until([&] { return share.calls.load(std::memory_order_relaxed) != seen; })) {
        share.asleep.store(true);
        share.calls.wait(seen);
        share.asleep.store(false);
      }
      seen = share.calls.load();
      if (!enter()) continue;
      if (worker < workers_) {
        const BudgetScope scope(budget_);
        const RunLimits::Scope limited(limits_);
        work(worker);
        if (const int64_t bytes = take_text_charge()) text_charge_ += bytes;
      }
      gate_.fetch_sub(1, std::memory_order_release);
    }
  }

  bool enter() {
    uint32_t gate = gate_.load(std::memory_order_relaxed);
    while ((gate & kOpen) != 0) {
      if (gate_.compare_exchange_weak(gate, gate + 1, std::memory_order_acquire)) return true;
    }
    return false;
  }

  void work(int worker) {
    try {
      for (int offset = 0; offset < workers_; ++offset) {
        Share& share = shares_[(worker + offset) % workers_];
        while (!failed_.load(std::memory_order_relaxed)) {
          const int64_t task = share.next.fetch_add(1, std::memory_order_relaxed);
          if (task >= share.end) break;
          if (limits_ != nullptr) worker == 0 ? limits_->check() : limits_->check_as_helper();
          (*body_)(task, worker);
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  std::array<Share, kMaxThreads> shares_;
  std::atomic<uint32_t> gate_ = 0;
  const FunctionRef<void(int64_t, int)>* body_ = nullptr;
  MemoryBudget* budget_ = nullptr;
  const RunLimits* limits_ = nullptr;
  int workers_ = 0;
  int started_ = 1;
  std::exception_ptr error_;
  std::atomic<int64_t> text_charge_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> busy_ = false;
};

}  // namespace

void Threads::distribute(int64_t tasks, FunctionRef<void(int64_t, int)> body) const {
  const int workers = static_cast<int>(std::min<int64_t>(count_, tasks));
  if (workers > 1 && Pool::instance().try_run(workers, tasks, body)) return;
  const RunLimits* limits = RunLimits::current();
  for (int64_t task = 0; task < tasks; ++task) {
    if (limits != nullptr) limits->check();
    body(task, 0);
  }
}

}  // namespace sard
