#pragma once

#include "passes/pass.h"

namespace sard {

// Lets a fused attention read keys and values from before their heads were repeated.
bool group_heads(Graph& graph, PassContext& context);

}  // namespace sard
