#include "passes/passes.h"

#include <algorithm>

#include "passes/framework/patterns.h"

namespace sard {

void merge_transposes(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    std::optional<Ints> perm = node.is("Transpose") ? permutation_of(graph, node) : std::nullopt;
    if (!perm) continue;
    ValueId source = node.input(0);
    const Node* before = producer_of(graph, source, "Transpose");
    if (const auto first = before != nullptr ? permutation_of(graph, *before) : std::nullopt) {
      source = before->input(0);
      perm = compose(*first, *perm);
    }
    if (std::ranges::is_sorted(*perm)) {
      graph.replace_uses(node.output(0), source);
    } else if (source != node.input(0)) {
      rewriter.replace(node.output(0), {.op_type = "Transpose",
                                        .opset = node.opset,
                                        .name = node.name,
                                        .attributes = {{"perm", *perm}},
                                        .inputs = {source}});
    }
  }
}

}  // namespace sard
