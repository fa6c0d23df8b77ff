#include "passes/passes.h"

#include <map>

#include "ops/fused/fused_epilogue.h"

namespace sard {
namespace {

// All the results of a merged node are in memory at once.
constexpr size_t kMostMergedProducts = 4;

void merge_linear_nodes(Rewriter& rewriter, std::span<const NodeId> ids) {
  Graph& graph = rewriter.graph();
  const Node& first = graph.node(ids[0]);
  Node merged = fused_node("MergedLinear", first, {first.input(0)});
  std::vector<ValueId> biases;
  std::vector<ops::MergedPart> parts;
  for (const NodeId id : ids) {
    const Node node = take_node(graph, id);
    merged.inputs.push_back(node.input(1));
    merged.outputs.push_back(node.output(0));
    const bool has_bias = node.input(ops::kBiasInput) != kAbsent;
    if (has_bias) biases.push_back(node.input(ops::kBiasInput));
    parts.push_back(
        {ops::product_parameters(node.attributes), has_bias ? ids.size() + biases.size() : 0});
  }
  merged.inputs.insert(merged.inputs.end(), biases.begin(), biases.end());
  merged.attributes.set_parameters(std::move(parts));
  rewriter.add(std::move(merged));
}

// For each value, a bit for each of the graph's outputs that needs it. Past 64, they share bits.
std::vector<uint64_t> outputs_reached(const Graph& graph) {
  std::vector<uint64_t> reached(graph.value_count());
  for (size_t index = 0; index < graph.outputs().size(); ++index)
    reached[graph.outputs()[index]] |= uint64_t{1} << index % 64;
  const std::vector<NodeId> order = graph.sorted_nodes();
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    uint64_t outputs = 0;
    for (const ValueId output : graph.node(*id).outputs)
      outputs |= output != kAbsent ? reached[output] : 0;
    for (const ValueId input : graph.node(*id).inputs) {
      if (input != kAbsent) reached[input] |= outputs;
    }
  }
  return reached;
}

// Products that no output needs together stay apart, so that a run for one head does not pay for
// the others.
struct ProductGroup {
  uint64_t common_outputs;
  std::vector<NodeId> ids;
};

void add_to_group(std::vector<ProductGroup>& groups, NodeId id, uint64_t outputs) {
  for (ProductGroup& group : groups) {
    if ((group.common_outputs & outputs) == 0) continue;
    group.common_outputs &= outputs;
    return group.ids.push_back(id);
  }
  if (outputs != 0) groups.push_back({outputs, {id}});
}

}  // namespace

void merge_products(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  std::map<std::pair<ValueId, int64_t>, std::vector<ProductGroup>> groups;
  const std::vector<uint64_t> reached = outputs_reached(graph);
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    // An addend could depend on another product of the group.
    if (!node.is("Linear", kFusedDomain) || node.input(ops::kAddendInput) != kAbsent) continue;
    const Tensor& weights = *graph.constant(node.input(1));
    const int64_t depth = weights.dim(ops::product_parameters(node.attributes).transposed ? 1 : 0);
    if (weights.size() > 0)
      add_to_group(groups[{node.input(0), depth}], id, reached[node.output(0)]);
  }
  for (const auto& [key, siblings] : groups) {
    for (const auto& [outputs, ids] : siblings) {
      for (size_t first = 0; first + 1 < ids.size(); first += kMostMergedProducts) {
        merge_linear_nodes(rewriter, std::span(ids).subspan(
                                         first, std::min(kMostMergedProducts, ids.size() - first)));
      }
    }
  }
}

}  // namespace sard
