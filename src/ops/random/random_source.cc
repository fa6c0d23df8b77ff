#include "ops/random/random_source.h"

#include <bit>
#include <chrono>
#include <random>

namespace sard::ops {
namespace {

uint64_t seed_of(const Attributes& attributes) {
  const auto entry = attributes.entries().find("seed");
  if (entry == attributes.entries().end()) {
    std::random_device device;
    return uint64_t{device()} << 32 | device();
  }
  if (const auto* number = std::get_if<float>(&entry->second)) {
    return std::bit_cast<uint32_t>(*number);
  }
  return static_cast<uint64_t>(attributes.get_int("seed"));
}

}  // namespace

RandomSource::RandomSource(const Attributes& attributes)
    : seeded_(attributes.has("seed")), keys_(seed_of(attributes)) {}

Draws RandomSource::next_run() const {
  const Draws draws(keys_.bits(runs_.fetch_add(1, std::memory_order_relaxed)));
  if (seeded_) return draws;
  // The time sets apart the processes that were forked after loading.
  return Draws(draws.bits(std::chrono::steady_clock::now().time_since_epoch().count()));
}

}  // namespace sard::ops
