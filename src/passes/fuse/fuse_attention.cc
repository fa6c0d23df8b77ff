#include "passes/passes.h"

#include <cmath>

#include "ops/fused/parameters.h"
#include "passes/framework/patterns.h"

namespace sard {
namespace {

// Takes constant factors off a value that nothing else reads, and multiplies them into `scale`.
ValueId peel_scales(const Graph& graph, ValueId id, float& scale) {
  while (has_one_use(graph, id)) {
    const std::optional<Scaled> scaled = as_scaled(graph, id);
    if (!scaled || !std::isnormal(scale * scaled->factor)) break;
    scale *= scaled->factor;
    id = scaled->value;
  }
  return id;
}

struct TransposedValue {
  ValueId value;
  Ints perm;
};

TransposedValue peel_transpose(const Graph& graph, ValueId id, int rank, bool keeps_last_axis) {
  const Node* transpose = producer_of(graph, id, "Transpose");
  const auto perm = transpose != nullptr ? permutation_of(graph, *transpose) : std::nullopt;
  if (!perm || (keeps_last_axis && perm->back() != rank - 1))
    return {id, identity_permutation(rank)};
  return {transpose->input(0), *perm};
}

struct Scores {
  const Node* product = nullptr;
  float scale = 1;
  std::vector<Use> maskings;  // the nodes that the scores then pass through, and where they enter
};

Scores match_scaled_product(const Graph& graph, ValueId id) {
  Scores scores;
  id = peel_scales(graph, id, scores.scale);
  if (has_one_use(graph, id)) scores.product = producer_of(graph, id, "MatMul");
  return scores;
}

// Whether the node adds to its input `side`, or replaces some of it.
bool masks_input(const Graph& graph, const Node& node, size_t side, int rank) {
  const auto fits = [&](ValueId id) { return rank_of(graph, id).value_or(rank + 1) <= rank; };
  if (node.is("Add")) return broadcasts_like_numpy(node) && fits(node.input(1 - side));
  return node.is("Where") && side > 0 && fits(node.input(0)) && fits(node.input(3 - side));
}

Scores match_scores(const Graph& graph, ValueId id, int rank, int most_maskings = 3) {
  Scores scores = match_scaled_product(graph, id);
  const NodeId producer = graph.value(id).producer;
  if (scores.product != nullptr || most_maskings == 0 || producer == kNoNode ||
      !has_one_use(graph, id)) {
    return scores;
  }
  const Node& node = graph.node(producer);
  for (size_t side = 0; side < node.inputs.size(); ++side) {
    if (!masks_input(graph, node, side, rank)) continue;
    scores = match_scores(graph, node.input(side), rank, most_maskings - 1);
    scores.maskings.push_back({producer, static_cast<int32_t>(side)});
    if (scores.product != nullptr) return scores;
  }
  return {};
}

// What the maskings would make of scores of zero.
ValueId emit_mask(Rewriter& rewriter, const std::vector<Use>& maskings) {
  Graph& graph = rewriter.graph();
  ValueId mask = kAbsent;
  for (const Use use : maskings) {
    const Node& node = graph.node(use.node);
    if (mask == kAbsent && node.is("Add")) {
      mask = node.input(1 - use.input);
      continue;
    }
    Node copy = {
        .op_type = node.op_type, .opset = node.opset, .name = node.name, .inputs = node.inputs};
    copy.inputs[use.input] = mask != kAbsent ? mask : graph.add_constant(Tensor::scalar(0.0F));
    mask = rewriter.emit(std::move(copy));
  }
  return mask;
}

// Where the scores pass all the maskings without being replaced; absent if none replaces any.
ValueId emit_selection(Rewriter& rewriter, const std::vector<Use>& maskings) {
  Graph& graph = rewriter.graph();
  ValueId selection = kAbsent;
  for (const Use use : maskings) {
    if (!graph.node(use.node).is("Where")) continue;
    const auto apply = [&](std::string op_type, std::vector<ValueId> inputs) {
      const Node& where = graph.node(use.node);
      return rewriter.emit({.op_type = std::move(op_type),
                            .opset = where.opset,
                            .name = where.name,
                            .inputs = std::move(inputs)});
    };
    const ValueId condition = graph.node(use.node).input(0);
    const ValueId kept = use.input == 1 ? condition : apply("Not", {condition});
    selection = selection == kAbsent ? kept : apply("And", {selection, kept});
  }
  return selection;
}

// The output of Where(IsNaN(weights), 0, weights), if nothing else reads the weights.
ValueId nan_guard_of(const Graph& graph, ValueId weights) {
  const GraphValue& value = graph.value(weights);
  if (value.uses.size() != 2 || value.output_uses != 0) return kAbsent;
  for (const Use use : value.uses) {
    const Node& node = graph.node(use.node);
    if (!node.is("Where") || use.input != 2) continue;
    const Node* test = producer_of(graph, node.input(0), "IsNaN");
    if (test != nullptr && test->input(0) == weights && has_one_use(graph, node.input(0)) &&
        scalar_beside(graph, node.input(1), weights) == 0.0F) {
      return node.output(0);
    }
  }
  return kAbsent;
}

// The one Transpose that reads the value's elements, if nothing else does; otherwise null.
const Node* only_transposition(const Graph& graph, ValueId id) {
  const Node* transpose = nullptr;
  for (const Use use : graph.value(id).uses) {
    const Node& node = graph.node(use.node);
    if (node.is("Shape")) continue;
    if (transpose != nullptr || !node.is("Transpose")) return nullptr;
    transpose = &node;
  }
  return graph.value(id).output_uses == 0 ? transpose : nullptr;
}

void fuse_at_softmax(Rewriter& rewriter, const Node& softmax) {
  Graph& graph = rewriter.graph();
  const int rank = rank_of(graph, softmax.input(0)).value_or(0);
  const int64_t axis = softmax.attributes.get_int("axis", softmax.opset < 13 ? 1 : -1);
  if ((rank != 3 && rank != 4) || (axis != -1 && axis != rank - 1)) return;
  const ValueId guarded = nan_guard_of(graph, softmax.output(0));
  const ValueId weights = guarded != kAbsent ? guarded : softmax.output(0);
  const Node* mix = only_consumer(graph, weights, "MatMul");
  Scores scores = match_scores(graph, softmax.input(0), rank);
  if (mix == nullptr || mix->input(0) != weights || scores.product == nullptr) return;
  for (const ValueId input : {scores.product->input(0), scores.product->input(1), mix->input(1)}) {
    if (rank_of(graph, input) != rank) return;
  }

  const auto factor = [&](size_t side) {
    const ValueId scaled = peel_scales(graph, scores.product->input(side), scores.scale);
    return peel_transpose(graph, scaled, rank, side == 0);
  };
  const TransposedValue query = factor(0);
  const TransposedValue key = factor(1);
  const TransposedValue value = peel_transpose(graph, mix->input(1), rank, false);
  const ValueId mixed = mix->output(0);
  TransposedValue output = {mixed, identity_permutation(rank)};
  if (const Node* transpose = only_transposition(graph, mixed)) {
    const std::optional<Ints> perm = permutation_of(graph, *transpose);
    if (perm && perm->back() == rank - 1) output = {transpose->output(0), *perm};
  }
  rewriter.replace(
      output.value,
      fused_node("Attention", softmax,
                 {query.value, key.value, value.value, emit_mask(rewriter, scores.maskings),
                  emit_selection(rewriter, scores.maskings)},
                 ops::AttentionParameters{{Shape(query.perm), Shape(key.perm), Shape(value.perm)},
                                          Shape(output.perm),
                                          scores.scale,
                                          guarded != kAbsent}));
  if (mixed == output.value || graph.value(mixed).uses.empty()) return;
  // Only Shape nodes are left to read it, and bypass_transposes takes them past this Transpose.
  Ints restore(rank);
  for (int index = 0; index < rank; ++index) restore[output.perm[index]] = index;
  rewriter.replace(mixed, {.op_type = "Transpose",
                           .opset = softmax.opset,
                           .attributes = {{"perm", restore}},
                           .inputs = {output.value}});
}

}  // namespace

void fuse_attention(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    if (node.is("Softmax") && is_float_tensor(graph, node.input(0)))
      fuse_at_softmax(rewriter, node);
  }
}

}  // namespace sard
