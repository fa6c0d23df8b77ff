#include "passes/passes.h"

namespace sard {
namespace {

bool is_inference_dropout(const Graph& graph, const Node& node) {
  if (!node.is("Dropout") || (node.opset < 7 && !node.attributes.get_flag("is_test"))) return false;
  if (node.input(2) == kAbsent) return true;
  const Tensor* training = graph.constant(node.input(2));
  return training != nullptr && training->size() == 1 && !*training->data<bool>();
}

bool hands_input_on(const Graph& graph, const Node& node) {
  if (node.removed || node.input(0) == kAbsent || node.output(0) == kAbsent) return false;
  const ValueInfo& input = graph.value(node.input(0)).info;
  const ValueInfo& output = graph.value(node.output(0)).info;
  if (input.type != output.type) return false;
  // A cast to an 8-bit float of its own type may still saturate an infinity.
  if (node.is("Cast")) return !kFloat8Types.contains(input.type.element);
  if (node.is("Reshape") || node.is("Expand")) {
    return graph.constant(node.input(1)) != nullptr && input.shape && output.shape &&
           all_known(*input.shape) && provably_equal(*input.shape, *output.shape);
  }
  return node.is("Identity") || is_inference_dropout(graph, node);
}

}  // namespace

void drop_identities(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  // Producers first, so that the uses at the end of a chain move once.
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    if (!hands_input_on(graph, node)) continue;
    const GraphValue& output = graph.value(node.output(0));
    if (output.uses.empty() && output.output_uses == 0) continue;
    graph.replace_uses(node.output(0), node.input(0));
  }
}

}  // namespace sard
