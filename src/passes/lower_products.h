#pragma once

#include "passes/pass.h"

namespace sard {

// Turns MatMul and Gemm with constant weights into Linear, which can take an epilogue.
bool lower_products(Graph& graph, PassContext& context);

}  // namespace sard
