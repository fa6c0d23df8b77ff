#pragma once

#include "passes/pass.h"

namespace sard {

// MatMulNBits becomes LowBitLinear. So does a MatMul or Gemm whose weights are constant integers
// that are dequantized in blocks, or from fewer than 8 bits; a Gather of such becomes LowBitGather.
bool lower_low_bit(Graph& graph, PassContext& context);

}  // namespace sard
