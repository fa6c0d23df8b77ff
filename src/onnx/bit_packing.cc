#include "onnx/bit_packing.h"

#include <algorithm>

namespace sard::onnx {

// Backwards, so that no byte is overwritten before it is read.
void unpack_bits_in_place(uint8_t* data, int64_t count, int bits) {
  const unsigned mask = (1U << bits) - 1;
  for (int64_t index = count - 1; index >= 0; --index) {
    const auto position = static_cast<uint64_t>(index * bits);
    const unsigned shift = position % 8;
    unsigned window = data[position / 8];
    if (shift + bits > 8) window |= unsigned{data[position / 8 + 1]} << 8;
    data[index] = (window >> shift) & mask;
  }
}

void pack_bits(const uint8_t* from, int64_t count, int bits, uint8_t* to) {
  const unsigned mask = (1U << bits) - 1;
  std::fill_n(to, packed_bytes(count, bits), 0);
  for (int64_t index = 0; index < count; ++index) {
    const auto position = static_cast<uint64_t>(index * bits);
    const unsigned shift = position % 8;
    const unsigned window = (from[index] & mask) << shift;
    to[position / 8] |= window & 0xFF;
    if (shift + bits > 8) to[position / 8 + 1] |= window >> 8;
  }
}

}  // namespace sard::onnx
