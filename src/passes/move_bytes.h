#pragma once

#include "passes/pass.h"

namespace sard {

// Lets operators that only move elements work on the quantized ones, and makes those unsigned where
// nothing can tell.
bool move_bytes(Graph& graph, PassContext& context);

}  // namespace sard
