#include "passes/passes.h"

#include "passes/framework/patterns.h"

namespace sard {
namespace {

constexpr int kHeadsRank = 4;

bool is_last_of_heads_axes(int64_t axis) { return axis == -1 || axis == kHeadsRank - 1; }

// The size of the last axis; 0 unless it is known, and the rank is at most kHeadsRank.
int64_t head_depth(const Graph& graph, ValueId id) {
  const std::optional<Dims>& shape = graph.value(id).info.shape;
  const bool fits = shape && !shape->empty() && shape->rank() <= kHeadsRank;
  return fits && shape->back().known() ? shape->back().value() : 0;
}

// Whether the value is the first (0) or second (1) half of x's last axis.
bool is_half_of(const Graph& graph, ValueId id, ValueId x, int64_t which) {
  const int64_t half = head_depth(graph, x) / 2;
  if (head_depth(graph, id) != half) return false;
  if (const Node* split = producer_of(graph, id, "Split")) {
    return split->input(0) == x && split->outputs.size() == 2 && split->outputs[which] == id &&
           is_last_of_heads_axes(split->attributes.get_int("axis", 0));
  }
  const Node* slice = producer_of(graph, id, "Slice");
  if (slice == nullptr || slice->input(0) != x) return false;
  const auto only = [&](size_t index) -> std::optional<int64_t> {
    const Tensor* list = graph.constant(slice->input(index));
    return list != nullptr && list->size() == 1 ? std::optional(to_integers(*list)[0])
                                                : std::nullopt;
  };
  return (only(1) == which * half || only(1) == (which - 2) * half) &&
         is_last_of_heads_axes(only(3).value_or(0)) && (slice->input(4) == kAbsent || only(4) == 1);
}

bool is_turned_half(const Graph& graph, ValueId id, ValueId x) {
  const Node* concat = producer_of(graph, id, "Concat");
  if (concat == nullptr || concat->inputs.size() != 2 ||
      !is_last_of_heads_axes(concat->attributes.get_int("axis", 1))) {
    return false;
  }
  const Node* negation = producer_of(graph, concat->input(0), "Neg");
  return negation != nullptr && is_half_of(graph, negation->input(0), x, 1) &&
         is_half_of(graph, concat->input(1), x, 0);
}

bool fuse_rotation(Rewriter& rewriter, const Node& sum, const Node& straight, const Node& turned) {
  Graph& graph = rewriter.graph();
  for (size_t choice = 0; choice < 4; ++choice) {
    ValueId x = straight.input(choice % 2);
    const ValueId cosines = straight.input(1 - choice % 2);
    const ValueId sines = turned.input(1 - choice / 2);
    const int64_t depth = head_depth(graph, x);
    if (rank_of(graph, x) != kHeadsRank || depth == 0 || depth % 2 != 0 ||
        head_depth(graph, cosines) != depth || head_depth(graph, sines) != depth ||
        !is_turned_half(graph, turned.input(choice / 2), x)) {
      continue;
    }
    Ints perm = identity_permutation(kHeadsRank);
    if (const Node* transpose = producer_of(graph, x, "Transpose")) {
      const std::optional<Ints> order = permutation_of(graph, *transpose);
      if (order && order->back() == kHeadsRank - 1) {
        perm = *order;
        x = transpose->input(0);
      }
    }
    rewriter.replace(sum.output(0), fused_node("Rotary", sum, {x, cosines, sines}, Shape(perm)));
    return true;
  }
  return false;
}

}  // namespace

void fuse_rotary(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    if (!node.is("Add") || !is_float_tensor(graph, node.output(0)) || !broadcasts_like_numpy(node))
      continue;
    const Node* left = producer_of(graph, node.input(0), "Mul");
    const Node* right = producer_of(graph, node.input(1), "Mul");
    if (left == nullptr || right == nullptr) continue;
    if (!fuse_rotation(rewriter, node, *left, *right)) fuse_rotation(rewriter, node, *right, *left);
  }
}

}  // namespace sard
