#include "passes/passes.h"

namespace sard {
namespace {

bool simplify_all_captures(Graph& graph);

// Appends the captures that the subgraph keeps to `kept`.
bool simplify_subgraph(const Graph& outer, std::span<const ValueId> captures, Subgraph& subgraph,
                       std::vector<ValueId>& kept) {
  Graph& body = *subgraph.graph;
  const std::vector<ValueId> inner(body.inputs().end() - subgraph.capture_count,
                                   body.inputs().end());
  body.inputs().resize(body.inputs().size() - inner.size());
  for (size_t index = 0; index < inner.size(); ++index) {
    const Tensor* constant = outer.constant(captures[index]);
    if (constant != nullptr) body.set_constant(inner[index], *constant);
  }
  // Constants go all the way in before unread captures come all the way out.
  remove_unused(body);
  const bool changed = simplify_all_captures(body);
  if (changed) remove_unused(body);

  subgraph.capture_count = 0;
  for (size_t index = 0; index < inner.size(); ++index) {
    const GraphValue& value = body.value(inner[index]);
    if (value.constant || (value.uses.empty() && value.output_uses == 0)) continue;
    body.inputs().push_back(inner[index]);
    kept.push_back(captures[index]);
    ++subgraph.capture_count;
  }
  return changed || subgraph.capture_count != std::ssize(inner);
}

bool simplify_all_captures(Graph& graph) {
  bool changed = false;
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    Node& node = graph.node(id);
    if (node.subgraphs.empty()) continue;
    std::span<const ValueId> rest = std::span(node.inputs).subspan(node.own_input_count());
    std::vector<ValueId> inputs(node.inputs.begin(), node.inputs.end() - std::ssize(rest));
    for (Subgraph& subgraph : node.subgraphs) {
      const std::span<const ValueId> captures = rest.first(subgraph.capture_count);
      rest = rest.subspan(captures.size());
      changed |= simplify_subgraph(graph, captures, subgraph, inputs);
    }
    if (inputs != node.inputs) graph.set_inputs(id, std::move(inputs));
  }
  return changed;
}

}  // namespace

void simplify_captures(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  simplify_all_captures(graph);
}

}  // namespace sard
