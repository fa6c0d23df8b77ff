#pragma once

#include "passes/pass.h"

namespace sard {

// Runs, with the real kernels, the nodes whose results are known at load.
bool fold_constants(Graph& graph, PassContext& context);

}  // namespace sard
