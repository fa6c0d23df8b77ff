#pragma once

#include "passes/pass.h"

namespace sard {

// Moves constant scales and shifts per channel into the weights of the Conv before them.
bool fold_into_conv(Graph& graph, PassContext& context);

}  // namespace sard
