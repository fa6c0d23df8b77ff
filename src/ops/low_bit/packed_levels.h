// Levels of 2, 4 or 8 bits that lie in bytes, low bits first.
#pragma once

#include <cstdint>

namespace sard::ops {

inline bool is_level_width(int64_t bits) { return bits == 2 || bits == 4 || bits == 8; }

inline unsigned read_level(const uint8_t* bytes, int64_t index, int bits) {
  const int64_t bit = index * bits;
  return bytes[bit >> 3] >> (bit & 7) & ((1U << bits) - 1);
}

// Its place must be zero so far. Higher bits of `level` are ignored.
inline void write_level(uint8_t* bytes, int64_t index, int bits, unsigned level) {
  const int64_t bit = index * bits;
  bytes[bit >> 3] |= static_cast<uint8_t>((level & ((1U << bits) - 1)) << (bit & 7));
}

}  // namespace sard::ops
