#pragma once

#include "passes/pass.h"

namespace sard {

// Joins neighbouring Transpose nodes, and removes those that move nothing.
bool merge_transposes(Graph& graph, PassContext& context);

}  // namespace sard
