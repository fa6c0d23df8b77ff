#pragma once

#include "passes/pass.h"

namespace sard {

// Has Linear nodes multiply in bfloat16, where the precision allows it and the processor has it.
bool round_products(Graph& graph, PassContext& context);

}  // namespace sard
