#include "base/threads.h"

#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <system_error>
#include <thread>

#include "base/charges.h"
#include "base/cpu.h"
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

thread_local bool is_in_task = false;
thread_local bool is_caller = false;

// One parallel loop at a time.
class Job {
 public:
  bool try_claim() { return !is_claimed_.exchange(true, std::memory_order_acquire); }

  void open(int workers, int64_t tasks, const FunctionRef<void(int64_t, int)>& body) {
    const auto start = [&](int64_t worker) {
      return tasks / workers * worker + std::min(worker, tasks % workers);
    };
    for (int worker = 0; worker < workers; ++worker) {
      shares_[worker].next.store(start(worker), std::memory_order_relaxed);
      shares_[worker].end = start(worker + 1);
      shares_[worker].is_taken.store(worker == 0, std::memory_order_relaxed);
    }
    body_ = &body;
    budget_ = MemoryBudget::current();
    limits_ = RunLimits::current();
    workers_ = workers;
    failed_.store(false, std::memory_order_relaxed);
    gate_.store(kOpen, std::memory_order_release);
  }

  void work(int worker) {
    is_in_task = true;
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
    is_in_task = false;
  }

  // Where it can, a thread takes the same share of each loop, whose data it may have in its cache.
  void help(int thread) {
    if (!enter()) return;
    for (int offset = 0; offset < workers_; ++offset) {
      const int worker = (thread + offset) % workers_;
      if (shares_[worker].is_taken.exchange(true, std::memory_order_relaxed)) continue;
      const BudgetScope scope(budget_);
      const RunLimits::Scope limited(limits_);
      work(worker);
      if (const int64_t bytes = take_text_charge()) text_charge_ += bytes;
      break;
    }
    gate_.fetch_sub(1, std::memory_order_release);
  }

  // Only workers that have entered are waited for: one that is slow to wake costs nothing.
  void close(bool spins) {
    gate_.fetch_and(~kOpen, std::memory_order_acq_rel);
    const auto all_left = [&] { return gate_.load(std::memory_order_acquire) == 0; };
    if (spins && !all_left()) spin_until(all_left);
    while (!all_left()) std::this_thread::yield();
    if (text_charge_.load(std::memory_order_relaxed) != 0) {
      adopt_text_charge(text_charge_.exchange(0, std::memory_order_relaxed));
    }
    const std::exception_ptr error = std::exchange(error_, nullptr);
    is_claimed_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
  }

 private:
  static constexpr uint32_t kOpen = 1U << 31;  // The rest of `gate_` counts the workers inside.

  // A worker's own run of tasks, which the others help with once theirs are done.
  struct alignas(64) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
    std::atomic<bool> is_taken = false;
  };

  bool enter() {
    uint32_t gate = gate_.load(std::memory_order_relaxed);
    while ((gate & kOpen) != 0) {
      if (gate_.compare_exchange_weak(gate, gate + 1, std::memory_order_acquire)) return true;
    }
    return false;
  }

  std::array<Share, kMaxThreads> shares_;
  std::atomic<uint32_t> gate_ = 0;
  const FunctionRef<void(int64_t, int)>* body_ = nullptr;
  MemoryBudget* budget_ = nullptr;
  const RunLimits* limits_ = nullptr;
  int workers_ = 0;
  std::exception_ptr error_;
  std::atomic<int64_t> text_charge_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> is_claimed_ = false;
};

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

  std::atomic<int>& callers() { return callers_; }

  // Returns false, having done nothing, when other callers keep all the cores busy.
  bool try_run(int threads, bool spins, int workers, int64_t tasks,
               FunctionRef<void(int64_t, int)> body) {
    const int callers = callers_.load(std::memory_order_relaxed) + (is_caller ? 0 : 1);
    const int spare = std::min(std::max(cores_, threads), kMaxThreads) - callers;
    Job* job = spare > 0 ? claim_job() : nullptr;
    if (job == nullptr) return false;
    job->open(workers, tasks, body);
    const int wanted = wanted_.fetch_add(workers - 1, std::memory_order_relaxed) + workers - 1;
    for (int thread = 1; thread <= std::min(wanted, spare); ++thread) call(thread, spins);
    job->work(0);
    wanted_.fetch_sub(workers - 1, std::memory_order_relaxed);
    job->close(spins);
    return true;
  }

 private:
  struct alignas(64) Worker {
    std::atomic<uint32_t> calls = 0;
    std::atomic<bool> spins = true;  // as the last caller wishes
    std::atomic<bool> asleep = false;
    std::atomic<bool> is_started = false;
  };

  // Jobs are made as they are needed, and fill the list from its start.
  Job* claim_job() {
    for (std::atomic<Job*>& slot : jobs_) {
      Job* job = slot.load(std::memory_order_acquire);
      if (job == nullptr) {
        std::unique_ptr<Job> made(new (std::nothrow) Job);
        if (!made) return nullptr;
        if (slot.compare_exchange_strong(job, made.get())) job = made.release();
      }
      if (job->try_claim()) return job;
    }
    return nullptr;
  }

  void call(int thread, bool spins) {
    Worker& worker = workers_[thread];
    worker.spins.store(spins, std::memory_order_relaxed);
    worker.calls.fetch_add(1);
    if (worker.asleep.load()) os::wake_waiter(worker.calls);
    if (worker.is_started.load(std::memory_order_relaxed) || worker.is_started.exchange(true))
      return;
    try {
      std::thread([this, thread] { serve(thread); }).detach();
    } catch (const std::exception&) {
      worker.is_started = false;  // The threads that exist take over its share.
    }
  }

  [[noreturn]] void serve(int thread) {
    Worker& worker = workers_[thread];
    for (uint32_t seen = 0;;) {
      const auto is_called = [&] { return worker.calls.load(std::memory_order_relaxed) != seen; };
      const auto is_in_the_way = [&] {
        const int callers = callers_.load(std::memory_order_relaxed);
        return callers > 1 && callers + thread > cores_;
      };
      if (worker.spins.load(std::memory_order_relaxed))
        spin_until([&] { return is_called() || is_in_the_way(); });
      if (!is_called()) {
        worker.asleep.store(true);
        while (worker.calls.load() == seen) os::wait_for_change(worker.calls, seen);
        worker.asleep.store(false);
      }
      seen = worker.calls.load();
      for (const std::atomic<Job*>& slot : jobs_) {
        Job* job = slot.load(std::memory_order_acquire);
        if (job == nullptr) break;
        job->help(thread);
      }
    }
  }

  const int cores_ = available_cores();
  std::array<Worker, kMaxThreads> workers_;
  std::array<std::atomic<Job*>, kMaxThreads> jobs_ = {};
  alignas(64) std::atomic<int> callers_ = 0;
  alignas(64) std::atomic<int> wanted_ = 0;  // helpers, by all the open jobs
};

}  // namespace

Threads::Caller::Caller(Threads threads) {
  if (threads.count() == 1 || std::exchange(is_caller, true)) return;
  callers_ = &Pool::instance().callers();
  callers_->fetch_add(1, std::memory_order_relaxed);
}

Threads::Caller::~Caller() {
  if (callers_ == nullptr) return;
  callers_->fetch_sub(1, std::memory_order_relaxed);
  is_caller = false;
}

void Threads::distribute(int64_t tasks, FunctionRef<void(int64_t, int)> body) const {
  const int workers = static_cast<int>(std::min<int64_t>(count_, tasks));
  if (workers > 1 && !is_in_task && Pool::instance().try_run(count_, spins_, workers, tasks, body))
    return;
  const RunLimits* limits = RunLimits::current();
  for (int64_t task = 0; task < tasks; ++task) {
    if (limits != nullptr) limits->check();
    body(task, 0);
  }
}

}  // namespace sard
