// Hashing for tables of words and numbers. A slot is chosen by scramble(hash_word(word)).
#pragma once

#include <chrono>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace sard::ops {

// Differs between processes, so that no file can be made to fill one bucket. Results do not depend
// on it.
inline const uint64_t kHashSeed = std::chrono::steady_clock::now().time_since_epoch().count();

inline uint64_t scramble(uint64_t bits) {
  const __uint128_t wide = static_cast<__uint128_t>(bits ^ kHashSeed) * 0x9E3779B97F4A7C15U;
  return static_cast<uint64_t>(wide >> 64) ^ static_cast<uint64_t>(wide);
}

inline uint64_t hash_word(std::string_view word) {
  const auto load = [&]<class T>(size_t at, T bits) -> uint64_t {
    std::memcpy(&bits, word.data() + at, sizeof(T));
    return bits;
  };
  const size_t size = word.size();
  if (size == 0) return 0;
  uint64_t hash = scramble(size);
  if (size < 4) {
    return hash ^
           (load(0, uint8_t{}) << 16 | load(size / 2, uint8_t{}) << 8 | load(size - 1, uint8_t{}));
  }
  if (size <= 8) return hash ^ (load(0, uint32_t{}) << 32 | load(size - 4, uint32_t{}));
  for (size_t at = 0; at + 8 < size; at += 8) hash = scramble(hash ^ load(at, uint64_t{}));
  return hash ^ load(size - 8, uint64_t{});
}

}  // namespace sard::ops
