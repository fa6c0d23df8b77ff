#pragma once

#include "passes/pass.h"

namespace sard {

// Replaces each group of elementwise operators on floats, of which only the last is read from
// outside, by one ElementwiseChain. It hides patterns from other fusions, so it runs after them.
bool fuse_elementwise(Graph& graph, PassContext& context);

}  // namespace sard
