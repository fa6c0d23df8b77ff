#pragma once

#include "passes/pass.h"

namespace sard {

// Replaces x * cos + Concat(-x[half:], x[:half]) * sin, and a Transpose of x, by one node.
bool fuse_rotary(Graph& graph, PassContext& context);

}  // namespace sard
