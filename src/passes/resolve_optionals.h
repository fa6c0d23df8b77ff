#pragma once

#include "passes/pass.h"

namespace sard {

// Settles OptionalHasElement and OptionalGetElement on values that are known to be present.
bool resolve_optionals(Graph& graph, PassContext& context);

}  // namespace sard
