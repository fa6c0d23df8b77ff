#include "passes/drop_identities.h"

namespace sard {
namespace {

// A cast to an 8-bit float of its own type may still saturate an infinity.
bool is_idle_cast(const Graph& graph, const Node& node) {
  if (!node.is("Cast")) return false;
  const Type& from = graph.value(node.input(0)).info.type;
  return from == graph.value(node.output(0)).info.type && !kFloat8Types.contains(from.element);
}

}  // namespace

bool drop_identities(Graph& graph, PassContext& /*context*/) {
  bool changed = false;
  // Producers first, so that the uses at the end of a chain move once.
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    if (!node.is("Identity") && !is_idle_cast(graph, node)) continue;
    graph.replace_uses(node.output(0), node.input(0));
    changed = true;
  }
  return changed;
}

}  // namespace sard
