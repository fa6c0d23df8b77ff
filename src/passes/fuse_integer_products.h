#pragma once

#include "passes/pass.h"

namespace sard {

// Turns the quantized forms of MatMul, Gemm and Conv into IntegerLinear and IntegerConv.
bool fuse_integer_products(Graph& graph, PassContext& context);

}  // namespace sard
