#pragma once

#include "passes/framework/pass.h"

namespace sard {

// Replaces each Gradient node of an analysed graph, and of its subgraphs, by the standard operators
// that compute it in reverse mode. The new nodes are analysed.
void expand_gradients(Graph& graph, PassContext& context);

}  // namespace sard
