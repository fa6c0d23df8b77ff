#pragma once

#include "passes/pass.h"

namespace sard {

// Drops an Add of constant zeros, where that provably changes no shape and no bit.
bool drop_zero_addends(Graph& graph, PassContext& context);

}  // namespace sard
