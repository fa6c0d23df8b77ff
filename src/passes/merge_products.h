#pragma once

#include "passes/pass.h"

namespace sard {

// Joins the Linear nodes that read one input, as those for queries, keys and values do.
bool merge_products(Graph& graph, PassContext& context);

}  // namespace sard
