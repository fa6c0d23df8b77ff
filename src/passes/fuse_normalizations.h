#pragma once

#include "passes/pass.h"

namespace sard {

// Replaces layer and RMS normalization, written out in arithmetic, by their operators.
bool fuse_normalizations(Graph& graph, PassContext& context);

}  // namespace sard
