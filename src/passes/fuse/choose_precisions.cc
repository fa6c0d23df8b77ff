// Gives each node its precision. Fixed point loses what is small beside something large, and the
// columns of a table have offsets, such as a year's, that weights do not show. So in `fast`, a
// dense product stays float if it reads features that no layer has mixed or normalized.
#include <algorithm>

#include "passes/pipeline.h"
#include "registry/operator.h"
#include "registry/signature.h"

namespace sard {
namespace {

// Sequences of so many features are embeddings or spectra, for which balanced weights suffice.
constexpr int64_t kManyFeatures = 256;
// Fewer are colours, and a filter that finds edges cancels their common brightness.
constexpr int64_t kManyChannels = 16;

bool is_dense_product(const Node& node) {
  constexpr std::string_view kNames[] = {"Linear", "MergedLinear", "MatMul", "Gemm", "MoE",
                                         "Einsum", "LSTM",         "GRU",    "RNN"};
  return std::ranges::find(kNames, node.op_type) != std::end(kNames);
}

bool is_named(const Node& node, std::string_view part) {
  return node.op_type.find(part) != std::string::npos;
}

bool multiplies(const Node& node) {
  return is_dense_product(node) || is_named(node, "Conv") || is_named(node, "Attention") ||
         is_named(node, "MatMul");
}

bool mixes_features(const Node& node) {
  return multiplies(node) || is_named(node, "Normalization") || is_named(node, "Softmax");
}

// `raw` says for each value whether it is a raw input.
void choose(Graph& graph, Precision precision, const MayRound& may_round, std::vector<bool> raw) {
  const auto is_raw = [&](ValueId id) { return id != kAbsent && raw[id]; };
  const auto stays_float = [&](const Node& node) {
    if (precision != Precision::kFast) return false;
    if (node.op_type == "Conv" && is_raw(node.input(0))) {
      const Tensor* filter = graph.constant(node.input(1));
      return filter == nullptr || filter->rank() < 2 || filter->dim(1) < kManyChannels;
    }
    if (!is_dense_product(node)) return false;
    if (!is_raw(node.input(0))) return is_raw(node.input(1));
    const std::optional<Dims>& shape = graph.value(node.input(0)).info.shape;
    // Only constant weights are balanced.
    return graph.constant(node.input(1)) == nullptr || !shape || shape->rank() < 3 ||
           !shape->back().known() || shape->back().value() < kManyFeatures;
  };
  for (const NodeId id : graph.sorted_nodes()) {
    Node& node = graph.node(id);
    if (multiplies(node) && !stays_float(node) && (!may_round || may_round(node)))
      node.precision = precision;
    const bool reads_raw =
        node.is("Gather") ? is_raw(node.input(0)) : std::ranges::any_of(node.inputs, is_raw);
    const bool reads_elements = (node.signature->definition.traits & kReadsShapesOnly) == 0;
    for (const ValueId output : node.outputs) {
      if (output != kAbsent) raw[output] = reads_raw && reads_elements && !mixes_features(node);
    }
    for (const Subgraph& subgraph : node.subgraphs) {
      std::vector<bool> inner(subgraph.graph->value_count());
      for (const ValueId input : subgraph.graph->inputs()) inner[input] = reads_raw;
      choose(*subgraph.graph, precision, may_round, std::move(inner));
    }
  }
}

}  // namespace

void choose_precisions(Graph& graph, Precision precision, const MayRound& may_round) {
  if (precision == Precision::kFloat) return;
  std::vector<bool> raw(graph.value_count());
  for (const ValueId input : graph.inputs()) raw[input] = true;
  choose(graph, precision, may_round, std::move(raw));
}

}  // namespace sard
