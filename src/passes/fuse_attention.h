#pragma once

#include "passes/pass.h"

namespace sard {

// Replaces MatMul, Softmax and MatMul, with the scales, mask and transposes around them, by one
// node.
bool fuse_attention(Graph& graph, PassContext& context);

}  // namespace sard
