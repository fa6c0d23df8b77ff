// What graph rewrites share.
#pragma once

#include <cstdint>

#include "ir/graph.h"
#include "registry/registry.h"

namespace sard {

// The narrowest type in which float products may be computed. Hardware that lacks it uses float.
enum class Precision { kFloat, kBfloat16, kFloat16 };

struct PassContext {
  const Registry& registry;
  Precision precision = Precision::kFloat;
  int64_t next_symbol = 0;
  int64_t folding_budget = 0;  // what is left of it
};

// Rewrites one analysed graph, and returns whether it changed anything. The pipeline takes it
// through the subgraphs, removes the nodes that it left unused, and analyses the ones that it
// added.
using PassFunction = bool (*)(Graph& graph, PassContext& context);

}  // namespace sard
