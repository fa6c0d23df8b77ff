#include "passes/lower_products.h"

#include "passes/patterns.h"
#include "passes/rewrite.h"

namespace sard {
namespace {

std::optional<Node> as_linear(const Graph& graph, const Node& node) {
  if (!node.is("MatMul") && !node.is("Gemm")) return std::nullopt;
  const Tensor* weights = graph.constant(node.input(1));
  if (weights == nullptr || weights->type() != DType::kFloat32 || weights->rank() != 2)
    return std::nullopt;
  if (node.is("MatMul")) return fused_node("Linear", node, node.inputs);

  const Attributes& attributes = node.attributes;
  const bool transposed = attributes.get_flag("transB");
  const bool adds_bias = attributes.get_float("beta", 1.0F) == 1 &&
                         lies_along(graph.constant(node.input(2)), weights->dim(transposed ? 0 : 1),
                                    0, rank_of(graph, node.input(0)).value_or(1));
  if (attributes.get_flag("transA") || attributes.get_float("alpha", 1.0F) != 1 ||
      (node.input(2) != kAbsent && !adds_bias)) {
    return std::nullopt;
  }
  return fused_node("Linear", node, node.inputs, {{"transposed", int64_t{transposed ? 1 : 0}}});
}

}  // namespace

bool lower_products(Graph& graph, PassContext& /*context*/) {
  bool changed = false;
  for (const NodeId id : graph.sorted_nodes()) {
    std::optional<Node> linear = as_linear(graph, graph.node(id));
    if (!linear) continue;
    replace_producer(graph, graph.node(id).output(0), std::move(*linear));
    changed = true;
  }
  return changed;
}

}  // namespace sard
