#pragma once

#include "passes/pass.h"

namespace sard {

// Keeps images channels-last on their way from one integer convolution or pool to the next.
bool choose_integer_layouts(Graph& graph, PassContext& context);

}  // namespace sard
