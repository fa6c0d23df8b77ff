// Bounds the work of constant folding, so that loading needs no timeout.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "ir/graph.h"

namespace sard {

// The work that folding may do in a model: a fixed amount, and a multiple of its weights.
int64_t folding_budget_of(const Graph& graph);

// The work of running a node, in bytes read and written. Nothing for an operator whose work its
// attributes can make far greater than that; the run computes those, where a timeout applies.
std::optional<int64_t> folding_work(const Node& node, std::span<const Value> inputs,
                                    std::span<const Value> outputs);

}  // namespace sard
