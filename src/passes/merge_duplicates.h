#pragma once

#include "passes/pass.h"

namespace sard {

// Keeps one of the nodes that compute the same thing from the same inputs.
bool merge_duplicates(Graph& graph, PassContext& context);

}  // namespace sard
