#include "passes/passes.h"

#include "ops/fused/parameters.h"
#include "passes/framework/patterns.h"
#include "registry/signature.h"

namespace sard {
namespace {

bool holds_float16(const Graph& graph, ValueId id) {
  return graph.value(id).info.type == Type{DType::kFloat16};
}

// The float16 tensor that the value is a widening of, or kAbsent.
ValueId halves_behind(const Graph& graph, ValueId id) {
  const Node* cast =
      id != kAbsent && is_float_tensor(graph, id) ? producer_of(graph, id, "Cast") : nullptr;
  return cast != nullptr && holds_float16(graph, cast->input(0)) ? cast->input(0) : kAbsent;
}

// The node as the fused operator that also takes halves.
Node taking_halves(const Node& node) {
  Node fused = fused_node(node.is("Attention") ? "CachedAttention" : node.op_type, node,
                          node.inputs, node.attributes);
  fused.opset = node.is("Attention") ? node.opset : fused.opset;
  fused.outputs = node.outputs;
  return fused;
}

void keep_past_and_present(Rewriter& rewriter, NodeId id, KvCachePorts ports) {
  Graph& graph = rewriter.graph();
  Node fused = taking_halves(graph.node(id));
  std::vector<NodeId> replaced = {id};
  for (const size_t part : {0, 1}) {
    const ValueId past = halves_behind(graph, fused.input(ports.past + part));
    const ValueId present = fused.output(ports.present + part);
    const Node* rounding = present != kAbsent ? only_consumer(graph, present, "Cast") : nullptr;
    if (past == kAbsent || rounding == nullptr || !holds_float16(graph, rounding->output(0)))
      return;
    fused.inputs[ports.past + part] = past;
    fused.outputs[ports.present + part] = rounding->output(0);
    replaced.push_back(graph.value(rounding->output(0)).producer);
  }
  for (const NodeId old : replaced) graph.remove_node(old);
  rewriter.add(std::move(fused));
}

// For a cache that other nodes append to.
void read_halves(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph();
  Node fused = taking_halves(graph.node(id));
  for (const size_t input : {1, 2}) {
    const ValueId halves = halves_behind(graph, fused.inputs[input]);
    if (halves == kAbsent) return;
    for (const Use use : std::vector(graph.value(fused.inputs[input]).uses)) {
      if (graph.node(use.node).is("Shape")) graph.set_input(use.node, 0, halves);
    }
    fused.inputs[input] = halves;
  }
  graph.remove_node(id);
  rewriter.add(std::move(fused));
}

}  // namespace

void keep_half_caches(Rewriter& rewriter) {
  for (const NodeId id : rewriter.graph().sorted_nodes()) {
    const Node& node = rewriter.graph().node(id);
    if (node.removed || node.inputs.empty() || node.inputs[0] == kAbsent ||
        !is_float_tensor(rewriter.graph(), node.inputs[0]))
      continue;
    const std::optional<KvCachePorts> ports = node.signature->definition.kv_cache;
    if (ops::is_fused_attention(node.op_type, node.domain)) {
      if (node.attributes.parameters<ops::AttentionParameters>().has_whole_rows())
        read_halves(rewriter, id);
    } else if (!ports || node.output(ports->present + 2) != kAbsent) {
      continue;
    } else if (node.input(ports->past) != kAbsent) {
      keep_past_and_present(rewriter, id, *ports);
    } else if (node.is("Attention") && node.output(ports->present) == kAbsent &&
               node.output(ports->present + 1) == kAbsent) {
      read_halves(rewriter, id);
    }
  }
}

}  // namespace sard
