#pragma once

#include "passes/pass.h"

namespace sard {

// Replaces an If whose condition is constant by the branch that it takes.
bool inline_branches(Graph& graph, PassContext& context);

}  // namespace sard
