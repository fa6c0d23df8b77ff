#include "passes/passes.h"

#include <algorithm>

#include "passes/framework/patterns.h"

namespace sard {

void bypass_transposes(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    const Node* transpose =
        node.is("Shape") ? producer_of(graph, node.input(0), "Transpose") : nullptr;
    const auto perm = transpose != nullptr ? permutation_of(graph, *transpose) : std::nullopt;
    if (!perm) continue;
    const auto rank = std::ssize(*perm);
    const auto bound = [&](std::string_view name, int64_t fallback) {
      const int64_t axis = node.attributes.get_int(name, fallback);
      return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const int64_t start = bound("start", 0);
    const Ints axes(perm->begin() + start, perm->begin() + std::max(start, bound("end", rank)));
    const ValueId shape =
        rewriter.emit({.op_type = "Shape", .opset = node.opset, .inputs = {transpose->input(0)}});
    rewriter.replace(node.output(0),
                     {.op_type = "Gather",
                      .opset = node.opset,
                      .name = node.name,
                      .inputs = {shape, graph.add_constant(Tensor::vector<int64_t>(axes))}});
  }
}

}  // namespace sard
