#pragma once

#include "passes/pass.h"

namespace sard {

// Takes Reshape nodes out of the way of fusion: the pair around a transposition of matrices, and
// the one that gives the result of a Linear its leading axes back.
bool bypass_reshapes(Graph& graph, PassContext& context);

}  // namespace sard
