#include "passes/resolve_cast_like.h"

#include "passes/rewrite.h"

namespace sard {

bool resolve_cast_like(Graph& graph, PassContext& /*context*/) {
  bool changed = false;
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (!graph.node(id).is("CastLike")) continue;
    Node node = take_node(graph, id);
    node.op_type = "Cast";
    node.attributes.set("to", static_cast<int64_t>(graph.value(node.input(1)).info.type.element));
    node.inputs.pop_back();
    graph.add_node(std::move(node));
    changed = true;
  }
  return changed;
}

}  // namespace sard
