// The first token, and the last, are the same whether or not a sequence has been broadcast, so
// their Slice can move above any row-wise node.
#include "passes/passes.h"

#include <map>
#include <ranges>

#include "passes/rows/row_wise.h"

namespace sard {
namespace {

ValueId emit_slice(Rewriter& rewriter, ValueId id, Token token) {
  const auto number = [&](int64_t value) {
    return rewriter.graph().add_constant(Tensor::scalar(value).reshaped({1}));
  };
  const bool is_first = token == Token::kFirst;
  return rewriter.emit(
      {.op_type = "Slice",
       .opset = 13,
       .inputs = {id, number(is_first ? 0 : -1), number(is_first ? 1 : INT64_MAX), number(1)}});
}

}  // namespace

void slice_early(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  const std::vector<NodeId> order = graph.sorted_nodes();
  // The nodes of whose output only one token is read.
  std::vector<std::optional<Token>> needed(graph.node_count());
  bool saves_products = false;
  for (const NodeId id : std::views::reverse(order)) {
    const Node& node = graph.node(id);
    if (!row_inputs(graph, node) || graph.value(node.output(0)).output_uses > 0) continue;
    const auto token_of = [&](Use use) {
      if (needed[use.node] || use.input != 0) return needed[use.node];
      return token_read_by(graph, graph.node(use.node));
    };
    const auto& uses = graph.value(node.output(0)).uses;
    const auto agrees = [&](Use use) { return token_of(use) == token_of(uses[0]); };
    if (uses.empty() || !std::ranges::all_of(uses, agrees)) continue;
    needed[id] = token_of(uses[0]);
    saves_products |= needed[id] && is_linear(node);
  }
  if (!saves_products) return;
  std::map<std::pair<ValueId, Token>, ValueId> slices;
  for (const NodeId id : order) {
    if (!needed[id]) continue;
    const std::vector<size_t> inputs = row_inputs(graph, graph.node(id)).value();
    for (const size_t index : inputs) {
      const ValueId input = graph.node(id).input(index);
      const NodeId producer = graph.value(input).producer;
      if (producer != kNoNode && needed[producer]) continue;
      const auto [slice, is_new] = slices.try_emplace({input, *needed[id]});
      if (is_new) slice->second = emit_slice(rewriter, input, *needed[id]);
      graph.set_input(id, index, slice->second);
    }
  }
}

}  // namespace sard
