#include "passes/passes.h"

#include "passes/framework/patterns.h"

namespace sard {
namespace {

// The MatMul that gives the value its shape, if its first factor has all the result's axes but one.
const Node* product_behind(const Graph& graph, ValueId id) {
  constexpr int kMostScales = 4;  // Many Shape nodes may each look down one long chain.
  for (int scales = 0; scales < kMostScales; ++scales) {
    if (const std::optional<Scaled> scaled = as_scaled(graph, id)) id = scaled->value;
  }
  const Node* product = producer_of(graph, id, "MatMul");
  const int rank = rank_of(graph, id).value_or(0);
  if (product == nullptr || rank < 3 || rank_of(graph, product->input(0)) != rank ||
      rank_of(graph, product->input(1)) != rank) {
    return nullptr;
  }
  const auto leading = [&](ValueId value) {
    return graph.value(value).info.shape->slice(0, rank - 1);
  };
  return provably_equal(leading(id), leading(product->input(0))) ? product : nullptr;
}

}  // namespace

void bypass_products(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    if (!node.is("Shape") || node.attributes.get_int("start", 0) != 0 || node.attributes.has("end"))
      continue;
    const Node* product = product_behind(graph, node.input(0));
    if (product == nullptr) continue;
    const auto axes_of = [&](size_t factor, const std::string& bound) {
      return rewriter.emit({.op_type = "Shape",
                            .opset = 15,
                            .attributes = {{bound, int64_t{-1}}},
                            .inputs = {product->input(factor)}});
    };
    rewriter.replace(node.output(0), {.op_type = "Concat",
                                      .opset = 13,
                                      .name = node.name,
                                      .attributes = {{"axis", int64_t{0}}},
                                      .inputs = {axes_of(0, "end"), axes_of(1, "start")}});
  }
}

}  // namespace sard
