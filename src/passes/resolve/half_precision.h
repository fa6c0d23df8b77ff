// float16 and bfloat16 values are held in float between nodes, at every optimization level. They
// are rounded where they leave the graph, and where the model casts them.
#pragma once

#include "passes/framework/pass.h"

namespace sard {

inline bool is_half(const Type& type) {
  return type.is_tensor() && kHalfTypes.contains(type.element);
}

// Replaces a node by one on floats between casts, and returns the new nodes in order.
std::vector<NodeId> widen_halves(Graph& graph, NodeId id, std::span<const Type> output_types);

// The constant matrix of halves that the value is widened from, or kAbsent.
ValueId half_weights_behind(const Graph& graph, ValueId id);

// Takes out the rounding that widen_halves left between nodes, in subgraphs too.
void keep_floats_between_nodes(Graph& graph, PassContext& context);

}  // namespace sard
