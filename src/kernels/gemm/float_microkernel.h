// Products in float, whose weights are stored as float, float16 or bfloat16.
#pragma once

#include "kernels/gemm/microkernel.h"

namespace sard::kernels {

// All three give the same bits.
const Microkernel& float_microkernel(DType weights = DType::kFloat32);

// Multiplies a block by plain panels that hold just its own weights, such as those in its `work`.
void multiply_unpacked(const GemmBlock& block, const float* panels);

inline int64_t unpacked_bytes(int64_t depth, int64_t columns) {
  return depth * columns * int64_t{sizeof(float)};
}

// For the microkernels that turn their weights into floats first.
inline constexpr int64_t kMostFloatBlockDepth = 512;
inline constexpr int64_t kUnpackedBlockRows = 144;

}  // namespace sard::kernels
