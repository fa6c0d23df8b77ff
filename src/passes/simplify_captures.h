#pragma once

#include "passes/pass.h"

namespace sard {

// Hands constants into the subgraphs that capture them, where they can be folded and packed, and
// drops the captures that a subgraph does not read.
bool simplify_captures(Graph& graph, PassContext& context);

}  // namespace sard
