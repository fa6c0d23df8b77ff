// Looks operators up, and works out each value's type and what can be known of its shape.
#pragma once

#include "passes/framework/pass.h"

namespace sard {

// Throws one error that lists every operator that the registry lacks, subgraphs included.
void require_supported(const Graph& graph, const Registry& registry);

// The graph's inputs must have their `info`. Subgraphs are analysed through their nodes' rules.
void analyze(Graph& graph, PassContext& context);

// Analyses one node whose inputs are analysed. It may replace the node by several, which it also
// analyses. A shape rule's refusal is left for the run to report if `may_not_run`.
void analyze_node(Graph& graph, NodeId id, PassContext& context, bool may_not_run);

// For a graph whose values have their `info` already. Subgraphs are included.
void create_operators(Graph& graph, const Registry& registry);

// Gives each unknown dimension a symbol of its own.
void name_unknown_dims(ValueInfo& info, PassContext& context);

}  // namespace sard
