#include "passes/passes.h"

#include <algorithm>

#include "ops/fused/fused_epilogue.h"
#include "passes/framework/patterns.h"
#include "passes/framework/symbolic_elements.h"

namespace sard {
namespace {

template <class List>
List with_last_two_swapped(List list) {
  std::iter_swap(list.end() - 2, list.end() - 1);
  return list;
}

// Reshape(Transpose(Reshape(x))), where the reshapes only merge and split the leading axes.
bool bypass_around_transpose(Rewriter& rewriter, const Node& outer) {
  Graph& graph = rewriter.graph();
  const Node* transpose = producer_of(graph, outer.input(0), "Transpose");
  const Node* inner =
      transpose != nullptr ? producer_of(graph, transpose->input(0), "Reshape") : nullptr;
  if (inner == nullptr) return false;
  const std::optional<Dims>& source = graph.value(inner->input(0)).info.shape;
  const std::optional<Dims>& merged = graph.value(inner->output(0)).info.shape;
  const std::optional<Dims>& result = graph.value(outer.output(0)).info.shape;
  if (!source || !merged || !result || source->rank() < 2 || merged->rank() < 2) return false;
  if (permutation_of(graph, *transpose) !=
          with_last_two_swapped(identity_permutation(merged->rank())) ||
      !provably_equal(source->from(source->rank() - 2), merged->from(merged->rank() - 2)) ||
      !provably_equal(with_last_two_swapped(*source), *result)) {
    return false;
  }
  rewriter.replace(
      outer.output(0),
      {.op_type = "Transpose",
       .opset = transpose->opset,
       .name = transpose->name,
       .attributes = {{"perm", with_last_two_swapped(identity_permutation(source->rank()))}},
       .inputs = {inner->input(0)}});
  return true;
}

// Reshape(Linear(x)), where the last axis stays, becomes Linear(Reshape(x)).
void bypass_after_linear(Rewriter& rewriter, const Node& reshape) {
  Graph& graph = rewriter.graph();
  const Node* linear = producer_of(graph, reshape.input(0), "Linear", kFusedDomain);
  if (linear == nullptr || !has_one_use(graph, reshape.input(0))) return;
  const Shape& weights = graph.constant(linear->input(1))->shape();
  const bool transposed = ops::product_parameters(linear->attributes).transposed;
  const int64_t depth = weights[transposed ? 1 : 0];
  const int64_t columns = weights[transposed ? 0 : 1];
  // Rows of the wrong length must still be refused, and a reshape could cut them to fit.
  const std::optional<Dims>& source = graph.value(linear->input(0)).info.shape;
  if (!source || source->empty() || !source->back().is(depth)) return;
  const std::optional<Dims> target = symbolic_elements(graph, reshape.input(1));
  const auto copies_axis = [](Dim dim) { return dim.is(0); };
  if (!target || target->empty() || !target->back().is(columns) || depth == 0 ||
      std::ranges::any_of(*target, copies_axis)) {
    return;
  }
  // A size that comes from data may be 0 too, and would there copy the axis that is about to
  // change.
  if (source->rank() < target->rank()) {
    const Dim facing = (*target)[source->rank() - 1];
    if (!facing.known() && !facing.is_symbol()) return;
  }
  Tensor change = Tensor::zeros(DType::kInt64, {target->rank()});
  change.elements<int64_t>().back() = depth - columns;
  const ValueId shape = rewriter.emit(
      {.op_type = "Add", .opset = 14, .inputs = {reshape.input(1), graph.add_constant(change)}});
  Node moved = fused_node("Linear", *linear, linear->inputs, linear->attributes);
  moved.inputs[0] = rewriter.emit({.op_type = "Reshape",
                                   .opset = reshape.opset,
                                   .name = reshape.name,
                                   .attributes = reshape.attributes,
                                   .inputs = {linear->input(0), shape}});
  rewriter.replace(reshape.output(0), std::move(moved));
}

}  // namespace

void bypass_reshapes(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    if (node.is("Reshape") && !bypass_around_transpose(rewriter, node))
      bypass_after_linear(rewriter, node);
  }
}

}  // namespace sard
