#pragma once

#include "passes/pass.h"

namespace sard {

// Moves a pointwise convolution into the depthwise one that reads it, so that they share the cache.
bool fuse_expansions(Graph& graph, PassContext& context);

}  // namespace sard
