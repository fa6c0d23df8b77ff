#include "passes/passes.h"

namespace sard {

void resolve_cast_like(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (!graph.node(id).is("CastLike")) continue;
    Node node = take_node(graph, id);
    node.op_type = "Cast";
    node.attributes.set("to", static_cast<int64_t>(graph.value(node.input(1)).info.type.element));
    node.inputs.pop_back();
    rewriter.add(std::move(node));
  }
}

}  // namespace sard
