#pragma once

#include "base/threads.h"
#include "ir/graph.h"

namespace sard {

// Lets each node of an analysed graph rearrange its constants, and drops its attributes. A constant
// is freed as soon as its last reader has packed it, so that a model is never in memory twice.
void pack_weights(Graph& graph, Threads threads);

}  // namespace sard
