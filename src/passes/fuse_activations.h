#pragma once

#include "passes/pass.h"

namespace sard {

// Replaces GELU, Swish and HardSwish, written out in arithmetic, by their operators.
bool fuse_activations(Graph& graph, PassContext& context);

}  // namespace sard
