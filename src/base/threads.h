// Fork-join parallelism on the process's one pool.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/checked.h"
#include "base/function_ref.h"

namespace sard {

inline constexpr int kMaxThreads = 256;

// Elements of cheap streaming work below which another thread does not pay.
inline constexpr int64_t kStreamingGrain = 32768;

// Permission to use some of the pool's threads, the caller's among them. Concurrent loops share the
// pool, and a nested one runs on its caller alone. A task's exception reaches the caller.
class Threads {
 public:
  // While one exists, its thread counts as keeping a core busy, so no worker is woken to share it.
  class Caller {
   public:
    explicit Caller(Threads threads);
    ~Caller();
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;

   private:
    std::atomic<int>* callers_ = nullptr;
  };

  Threads() = default;
  // Workers that do not spin sleep as soon as they are idle.
  explicit Threads(int count, bool spins = true)
      : count_(std::clamp(count, 1, kMaxThreads)), spins_(spins) {}

  int count() const { return count_; }

  // Calls body(task, worker) for each task. `worker` is below count(), and no two concurrent tasks
  // share it, so it can select scratch memory. Neighbouring tasks tend to share a worker.
  template <class Body>
  void for_each(int64_t tasks, const Body& body) const {
    if (tasks == 1) {
      body(int64_t{0}, 0);
    } else {
      distribute(tasks, body);
    }
  }

  // Calls body(begin, end) for pieces of [0, size). Each begins at a multiple of `grain` and is at
  // most that long, whatever the thread count, so results keep their bits.
  template <class Body>
  void for_range(int64_t size, int64_t grain, const Body& body) const {
    grain = std::max<int64_t>(grain, 1);
    if (size <= grain) {
      if (size > 0) body(int64_t{0}, size);
      return;
    }
    distribute(ceil_div(size, grain),
               [&](int64_t task, int) { body(task * grain, std::min(size, (task + 1) * grain)); });
  }

 private:
  void distribute(int64_t tasks, FunctionRef<void(int64_t, int)> body) const;

  int count_ = 1;
  bool spins_ = true;
};

// The grain for rows that each cost about `row_cost` streamed elements.
inline int64_t rows_per_task(int64_t row_cost) {
  return std::max<int64_t>(1, kStreamingGrain / std::max<int64_t>(row_cost, 1));
}

}  // namespace sard
