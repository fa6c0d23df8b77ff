// Follows dimensions through the small integer tensors that exporters compute shapes in.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace sard {

// The elements of a small int64 or bool value of rank 0 or 1, as far as they are known. A symbol
// among them is a dimension, so it is not negative.
std::optional<Dims> symbolic_elements(const Graph& graph, ValueId id);

// Sets `symbolic_elements` on the output of an analysed node.
void propagate_symbolic_elements(Graph& graph, const Node& node);

}  // namespace sard
