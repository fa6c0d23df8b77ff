// Helpers for the tests of the kernels on bytes.
#pragma once

#include <algorithm>

#include "kernels/elementwise/quantize.h"
#include "kernels/testing.h"

namespace sard::kernels {

// Half of the bytes are at the ends of the signed and unsigned ranges.
inline std::vector<uint8_t> random_bytes(int64_t count, uint32_t seed) {
  std::mt19937 generator(seed);
  std::vector<uint8_t> bytes(count);
  for (uint8_t& byte : bytes)
    byte = generator() % 2 == 0 ? generator() : generator() % 2 * 128 - generator() % 2;
  return bytes;
}

inline int32_t number(uint8_t byte, bool is_signed) {
  return is_signed ? static_cast<int8_t>(byte) : byte;
}

inline float decode(const ByteCoding& coding, uint8_t byte) {
  return static_cast<float>(number(byte, coding.is_signed) - coding.zero_point) * coding.scale;
}

inline uint8_t encode(const ByteCoding& coding, float value) {
  const float code = std::nearbyint(std::clamp(value, coding.low, coding.high) / coding.scale) +
                     static_cast<float>(coding.zero_point);
  const float least = coding.is_signed ? -128 : 0;
  return static_cast<int>(std::clamp(code, least, least + 255));
}

}  // namespace sard::kernels
