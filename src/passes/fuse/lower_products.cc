#include "passes/passes.h"

#include "ops/fused/parameters.h"
#include "passes/framework/patterns.h"
#include "passes/resolve/half_precision.h"

namespace sard {
namespace {

std::optional<Node> as_linear(const Graph& graph, const Node& node, bool takes_halves) {
  if (!node.is("MatMul") && !node.is("Gemm")) return std::nullopt;
  if (!is_float_tensor(graph, node.input(1))) return std::nullopt;
  std::vector<ValueId> inputs = node.inputs;
  const ValueId halves = takes_halves ? half_weights_behind(graph, inputs[1]) : kAbsent;
  if (halves != kAbsent) inputs[1] = halves;
  const Tensor* weights = graph.constant(inputs[1]);
  if (weights == nullptr || weights->rank() != 2) return std::nullopt;
  if (node.is("MatMul")) return fused_node("Linear", node, inputs);

  const Attributes& attributes = node.attributes;
  const bool transposed = attributes.get_flag("transB");
  const bool adds_bias = attributes.get_float("beta", 1.0F) == 1 &&
                         lies_along(graph.constant(node.input(2)), weights->dim(transposed ? 0 : 1),
                                    0, rank_of(graph, node.input(0)).value_or(1));
  if (attributes.get_flag("transA") || attributes.get_float("alpha", 1.0F) != 1 ||
      (node.input(2) != kAbsent && !adds_bias)) {
    return std::nullopt;
  }
  return fused_node("Linear", node, inputs, ops::ProductParameters{transposed});
}

}  // namespace

void lower_products(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  PassContext& context = rewriter.context();
  for (const NodeId id : graph.sorted_nodes()) {
    std::optional<Node> linear = as_linear(graph, graph.node(id), context.keeps_half_weights);
    if (!linear) continue;
    rewriter.replace(graph.node(id).output(0), std::move(*linear));
  }
}

}  // namespace sard
