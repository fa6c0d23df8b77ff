// Random numbers that depend on the seed, the number of the run and their position, and so not on
// the thread that draws them.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "ir/attributes.h"

namespace sard::ops {

// One run's numbers: the SplitMix64 sequence, which can be entered anywhere.
class Draws {
 public:
  explicit Draws(uint64_t key) : key_(key) {}

  uint64_t bits(int64_t index) const {
    uint64_t x = key_ + (static_cast<uint64_t>(index) + 1) * 0x9E3779B97F4A7C15;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  // In [0, 1).
  double uniform(int64_t index) const {
    return static_cast<double>(static_cast<int64_t>(bits(index) >> 11)) * 0x1p-53;
  }

 private:
  uint64_t key_;
};

// Sources without a seed that are made from now on take theirs from this one, in turn.
void set_default_seed(int64_t seed);

class RandomSource {
 public:
  // Reads the attribute `seed`, which is a float or an integer, if there is one.
  explicit RandomSource(const Attributes& attributes);

  // Fresh on each call. Safe from many threads.
  Draws next_run() const;

 private:
  bool seeded_;
  Draws keys_;
  mutable std::atomic<int64_t> runs_ = 0;
};

}  // namespace sard::ops
