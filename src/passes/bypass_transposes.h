#pragma once

#include "passes/pass.h"

namespace sard {

// Lets Shape read the value before a Transpose, which may then drop out or be fused.
bool bypass_transposes(Graph& graph, PassContext& context);

}  // namespace sard
