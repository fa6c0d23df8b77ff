#pragma once

#include "passes/pass.h"

namespace sard {

// Drops Identity, and a cast to the type that its input has.
bool drop_identities(Graph& graph, PassContext& context);

}  // namespace sard
