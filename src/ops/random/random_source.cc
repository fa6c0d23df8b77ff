#include "ops/random/random_source.h"

#include <bit>
#include <chrono>
#include <random>

namespace sard::ops {
namespace {

std::atomic<uint64_t> default_seed = 0;
std::atomic<int64_t> seeds_taken = -1;  // Negative without a default.

uint64_t seed_of(const Attributes& attributes) {
  const auto entry = attributes.entries().find("seed");
  if (entry == attributes.entries().end()) {
    if (seeds_taken >= 0) return Draws(default_seed).bits(seeds_taken++);
    std::random_device device;
    return uint64_t{device()} << 32 | device();
  }
  if (const auto* number = std::get_if<float>(&entry->second)) {
    return std::bit_cast<uint32_t>(*number);
  }
  return static_cast<uint64_t>(attributes.get_int("seed"));
}

}  // namespace

void set_default_seed(int64_t seed) {
  default_seed = seed;
  seeds_taken = 0;
}

RandomSource::RandomSource(const Attributes& attributes)
    : seeded_(attributes.has("seed") || seeds_taken >= 0), keys_(seed_of(attributes)) {}

Draws RandomSource::next_run() const {
  const Draws draws(keys_.bits(runs_.fetch_add(1, std::memory_order_relaxed)));
  if (seeded_) return draws;
  // The time sets apart the processes that were forked after loading.
  return Draws(draws.bits(std::chrono::steady_clock::now().time_since_epoch().count()));
}

}  // namespace sard::ops
