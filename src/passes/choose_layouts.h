#pragma once

#include "passes/pass.h"

namespace sard {

// Makes convolutions channels-last, and with them the nodes in between, so that images are
// transposed only where they enter and leave.
bool choose_layouts(Graph& graph, PassContext& context);

}  // namespace sard
