#include "passes/passes.h"

namespace sard {
namespace {

// What the value is known to hold, or kAbsent if it may be empty.
ValueId known_element(const Graph& graph, ValueId id) {
  if (const Node* wrapper = producer_of(graph, id, "Optional")) id = wrapper->input(0);
  return id != kAbsent && !graph.value(id).info.type.optional ? id : kAbsent;
}

bool is_known_empty(const Graph& graph, ValueId id) {
  const Node* wrapper = producer_of(graph, id, "Optional");
  return wrapper != nullptr && wrapper->input(0) == kAbsent;
}

}  // namespace

void resolve_optionals(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node& node = graph.node(id);
    const bool tests = node.is("OptionalHasElement");
    if (!tests && !node.is("OptionalGetElement")) continue;
    const ValueId element = known_element(graph, node.input(0));
    if (element == kAbsent && !(tests && is_known_empty(graph, node.input(0)))) continue;
    graph.replace_uses(node.output(0),
                       tests ? graph.add_constant(Tensor::scalar(element != kAbsent)) : element);
  }
}

}  // namespace sard
