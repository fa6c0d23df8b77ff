#pragma once

#include "passes/pass.h"

namespace sard {

// Removes the nodes that hand their input on unchanged.
bool drop_identities(Graph& graph, PassContext& context);

}  // namespace sard
