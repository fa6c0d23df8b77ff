#pragma once

#include "passes/pass.h"

namespace sard {

// Moves a bias, a residual sum and an activation into the Linear or fused Conv before them.
bool fuse_epilogues(Graph& graph, PassContext& context);

}  // namespace sard
