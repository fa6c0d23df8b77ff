#include "passes/passes.h"

namespace sard {
namespace {

// With an axis, old opsets broadcast in another way.
const Node* source(const Graph& graph, ValueId id, std::string_view op_type) {
  const Node* node = producer_of(graph, id, op_type);
  return node != nullptr && !node->attributes.has("axis") ? node : nullptr;
}

// The only axis that the node reduces, if it keeps it.
std::optional<int64_t> kept_axis(const Graph& graph, const Node* reduce) {
  if (reduce == nullptr || !reduce->attributes.get_flag("keepdims", true)) return std::nullopt;
  const Tensor* listed = graph.constant(reduce->input(1));
  const Ints axes = listed != nullptr ? to_integers(*listed) : reduce->attributes.get_ints("axes");
  if (axes.size() != 1) return std::nullopt;
  return axes[0] < 0 ? axes[0] + rank_of(graph, reduce->input(0)).value_or(0) : axes[0];
}

// The last node is Div(e, total) or Sub(shifted, Log(total)), where shifted = x - ReduceMax(x),
// e = Exp(shifted) and total = ReduceSum(e).
void fuse(Rewriter& rewriter, const Node& last) {
  Graph& graph = rewriter.graph();
  const bool logarithm = last.is("Sub");
  if ((!logarithm && !last.is("Div")) || last.attributes.has("axis")) return;
  const Node* log = source(graph, last.input(1), "Log");
  if (logarithm && log == nullptr) return;
  const Node* total = source(graph, logarithm ? log->input(0) : last.input(1), "ReduceSum");
  const Node* exp = total != nullptr ? source(graph, total->input(0), "Exp") : nullptr;
  const Node* shift = exp != nullptr ? source(graph, exp->input(0), "Sub") : nullptr;
  if (shift == nullptr || last.input(0) != (logarithm ? shift : exp)->output(0)) {
    return;
  }
  const Node* peak = source(graph, shift->input(1), "ReduceMax");
  const std::optional<int64_t> axis = kept_axis(graph, peak);
  const ValueId x = shift->input(0);
  if (!axis || axis != kept_axis(graph, total) || peak->input(0) != x) {
    return;
  }
  rewriter.replace(last.output(0), {.op_type = logarithm ? "LogSoftmax" : "Softmax",
                                    .opset = 13,
                                    .name = last.name,
                                    .attributes = {{"axis", *axis}},
                                    .inputs = {x}});
}

}  // namespace

void fuse_softmax(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) fuse(rewriter, graph.node(id));
}

}  // namespace sard
