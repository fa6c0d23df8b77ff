#include "passes/passes.h"

#include "passes/framework/patterns.h"
#include "registry/signature.h"

namespace sard {
namespace {

bool holds_float16(const Graph& graph, ValueId id) {
  return graph.value(id).info.type == Type{DType::kFloat16};
}

void keep_half_cache(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph();
  const Node& node = graph.node(id);
  const KvCachePorts ports = *node.signature->definition.kv_cache;
  Node fused = fused_node(node.op_type, node, node.inputs, node.attributes);
  fused.outputs = node.outputs;
  std::vector<NodeId> replaced = {id};
  for (const size_t part : {0, 1}) {
    const ValueId past = node.input(ports.past + part);
    const ValueId present = node.output(ports.present + part);
    if (past == kAbsent || present == kAbsent) return;
    const Node* widening = producer_of(graph, past, "Cast");
    const Node* rounding = only_consumer(graph, present, "Cast");
    if (widening == nullptr || rounding == nullptr || !holds_float16(graph, widening->input(0)) ||
        !holds_float16(graph, rounding->output(0))) {
      return;
    }
    fused.inputs[ports.past + part] = widening->input(0);
    fused.outputs[ports.present + part] = rounding->output(0);
    replaced.push_back(graph.value(rounding->output(0)).producer);
  }
  for (const NodeId old : replaced) graph.remove_node(old);
  rewriter.add(std::move(fused));
}

}  // namespace

void keep_half_caches(Rewriter& rewriter) {
  for (const NodeId id : rewriter.graph().sorted_nodes()) {
    if (rewriter.graph().node(id).is("GroupQueryAttention", kMicrosoftDomain))
      keep_half_cache(rewriter, id);
  }
}

}  // namespace sard
