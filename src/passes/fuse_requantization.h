#pragma once

#include "passes/pass.h"

namespace sard {

// Moves QuantizeLinear, and then a sum with other bytes, into IntegerLinear and IntegerConv.
bool fuse_requantization(Graph& graph, PassContext& context);

}  // namespace sard
