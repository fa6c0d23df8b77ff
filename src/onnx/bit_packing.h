// Elements narrower than a byte: a stream of bits in a file, lowest first; a byte each in memory.
#pragma once

#include <cstdint>

#include "base/checked.h"

namespace sard::onnx {

inline int64_t packed_bytes(int64_t count, int bits) {
  return ceil_div(checked_mul(count, bits), 8);
}

// Spreads the packed elements at the start of `data` over all its `count` bytes.
void unpack_bits_in_place(uint8_t* data, int64_t count, int bits);

void pack_bits(const uint8_t* from, int64_t count, int bits, uint8_t* to);

}  // namespace sard::onnx
