#pragma once

#include "passes/pass.h"

namespace sard {

// Replaces elementwise arithmetic and averages between DequantizeLinear and QuantizeLinear by
// operators on bytes, and dequantizes the small constants that are left.
bool fuse_byte_operators(Graph& graph, PassContext& context);

}  // namespace sard
