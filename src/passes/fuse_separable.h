#pragma once

#include "passes/pass.h"

namespace sard {

// Joins a depthwise convolution with the pointwise ones around it, so that they share the cache.
bool fuse_separable(Graph& graph, PassContext& context);

}  // namespace sard
