#pragma once

#include "passes/pass.h"

namespace sard {

// Turns CastLike into Cast, which does not wait for the second input, and so can be folded.
bool resolve_cast_like(Graph& graph, PassContext& context);

}  // namespace sard
