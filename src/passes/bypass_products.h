#pragma once

#include "passes/pass.h"

namespace sard {

// Takes the Shape of a batch of products, scaled or not, from its factors, so that attention's
// scores have no reader that keeps them from being fused.
bool bypass_products(Graph& graph, PassContext& context);

}  // namespace sard
