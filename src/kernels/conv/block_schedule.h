#pragma once

#include "base/threads.h"

namespace sard::kernels {

// Cuts items into nearly equal blocks, each of which needs scratch memory. With enough items, a
// block is one thread's task; otherwise all threads work on each block in turn.
class BlockSchedule {
 public:
  BlockSchedule(int64_t items, int64_t largest, int64_t smallest_alone, Threads threads)
      : items_(items),
        threads_(threads),
        shares_blocks_(items / threads.count() < smallest_alone),
        count_(round_up(ceil_div(items, largest), shares_blocks_ ? 1 : threads.count())) {}

  int64_t block_size() const { return count_ > 0 ? ceil_div(items_, count_) : 0; }
  int64_t scratch_copies() const { return shares_blocks_ ? 1 : threads_.count(); }
  Threads inner_threads() const { return shares_blocks_ ? threads_ : Threads(); }

  // Calls body(first, last, scratch copy, threads for use inside).
  template <class Body>
  void run(const Body& body) const {
    (shares_blocks_ ? Threads() : threads_).for_each(count_, [&](int64_t block, int worker) {
      body(begin(block), begin(block + 1), worker, inner_threads());
    });
  }

 private:
  int64_t begin(int64_t block) const {
    return items_ / count_ * block + std::min(block, items_ % count_);
  }

  int64_t items_;
  Threads threads_;
  bool shares_blocks_;
  int64_t count_;
};

}  // namespace sard::kernels
