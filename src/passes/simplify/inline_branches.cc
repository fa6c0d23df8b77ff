#include "passes/passes.h"

namespace sard {
namespace {

// Moves the branch's nodes into the graph, and returns its outputs there.
std::vector<ValueId> splice(Graph& branch, std::span<const ValueId> captures, Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  std::vector<ValueId> moved(branch.value_count(), kAbsent);
  for (size_t index = 0; index < captures.size(); ++index) {
    moved[branch.inputs()[index]] = captures[index];
  }
  const auto move_value = [&](ValueId& id) {
    if (id == kAbsent) return;
    if (moved[id] == kAbsent) {
      GraphValue& value = branch.value(id);
      moved[id] = graph.add_value(std::move(value.name));
      graph.value(moved[id]).info = value.info;
      graph.value(moved[id]).constant = std::move(value.constant);
    }
    id = moved[id];
  };
  for (const NodeId id : branch.sorted_nodes()) {
    Node node = take_node(branch, id);
    std::ranges::for_each(node.inputs, move_value);
    std::ranges::for_each(node.outputs, move_value);
    rewriter.add(std::move(node));
  }
  std::vector<ValueId> outputs = branch.outputs();
  std::ranges::for_each(outputs, move_value);
  return outputs;
}

void inline_branch(Rewriter& rewriter, NodeId id, std::string_view attribute) {
  Graph& graph = rewriter.graph();
  const Node node = take_node(graph, id);
  const auto branch = std::ranges::find(node.subgraphs, attribute, &Subgraph::attribute);
  const size_t first_capture = node.first_capture(branch - node.subgraphs.begin());
  const std::vector<ValueId> results =
      splice(*branch->graph, std::span(node.inputs).subspan(first_capture, branch->capture_count),
             rewriter);
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    const ValueId output = node.outputs[index];
    if (graph.value(output).info.type == graph.value(results[index]).info.type) {
      graph.replace_uses(output, results[index]);
    } else {
      // The other branch gave an optional, and the readers were promised one.
      rewriter.add({.op_type = "Optional",
                    .opset = std::max(node.opset, 15),
                    .inputs = {results[index]},
                    .outputs = {output}});
    }
  }
}

}  // namespace

void inline_branches(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) {
    if (!graph.node(id).is("If")) continue;
    const Tensor* condition = graph.constant(graph.node(id).input(0));
    if (condition == nullptr || condition->size() != 1) continue;
    inline_branch(rewriter, id, *condition->data<bool>() ? "then_branch" : "else_branch");
  }
}

}  // namespace sard
