// Matrix products in float whose right side has 2, 4 or 8 bits an element, and stays that small.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/gemm/gemm.h"

namespace sard::kernels {

// Down each column, a block of elements shares a scale and a zero point. An element stands for
// (level - zero point) * scale.
struct LowBitShape {
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t block_size = 0;  // a power of two, from 16
  int bits = 4;

  int64_t blocks() const { return ceil_div(depth, block_size); }
  int64_t padded_depth() const { return round_up(depth, block_size); }
  int64_t block_bytes() const { return block_size / 8 * bits; }
  int middle_level() const { return 1 << (bits - 1); }
};

struct LowBitSource {
  LowBitShape shape;
  const uint8_t* levels;     // [columns, blocks, block_bytes], low bits first
  const float* scales;       // [columns, blocks]
  const float* zero_points;  // the same; null if all are the middle level
};

// For `gemm`. With Precision::kInt8, each block of A may be rounded to 8 bits with a scale of its
// own.
PackedMatrix prepack(const LowBitSource& source, Precision precision);

}  // namespace sard::kernels
