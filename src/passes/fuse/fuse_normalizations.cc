#include "passes/passes.h"

#include <algorithm>

#include "passes/framework/patterns.h"

namespace sard {
namespace {

// These give the operand of what they name, or kAbsent if the value is something else.

ValueId row_mean_of(const Graph& graph, ValueId id) {
  const Node* mean = producer_of(graph, id, "ReduceMean");
  if (mean == nullptr || !mean->attributes.get_flag("keepdims", true)) return kAbsent;
  const std::optional<Ints> axes = reduced_axes(graph, *mean);
  return axes && *axes == Ints{*rank_of(graph, mean->input(0)) - 1} ? mean->input(0) : kAbsent;
}

ValueId square_of(const Graph& graph, ValueId id) {
  if (const Node* product = producer_of(graph, id, "Mul"))
    return product->input(0) == product->input(1) ? product->input(0) : kAbsent;
  const Node* power = producer_of(graph, id, "Pow");
  const bool squares =
      power != nullptr && scalar_beside(graph, power->input(1), power->input(0)) == 2.0F;
  return squares ? power->input(0) : kAbsent;
}

ValueId centering_of(const Graph& graph, ValueId id) {
  const Node* difference = producer_of(graph, id, "Sub");
  const bool centers =
      difference != nullptr && row_mean_of(graph, difference->input(1)) == difference->input(0);
  return centers ? difference->input(0) : kAbsent;
}

ValueId reciprocal_of(const Graph& graph, ValueId id) {
  if (const Node* reciprocal = producer_of(graph, id, "Reciprocal")) return reciprocal->input(0);
  const Node* quotient = producer_of(graph, id, "Div");
  const bool inverts =
      quotient != nullptr && scalar_beside(graph, quotient->input(0), quotient->input(1)) == 1.0F;
  return inverts ? quotient->input(1) : kAbsent;
}

// Takes the node that alone reads `output` in, if it applies one constant per column.
ValueId absorb_columnwise(const Graph& graph, ValueId& output, std::string_view op_type,
                          const Dims& shape) {
  const Node* node = only_consumer(graph, output, op_type);
  if (node == nullptr || !broadcasts_like_numpy(*node)) return kAbsent;
  const ValueId operand = other_input(*node, output);
  if (!lies_along(graph.constant(operand), shape.back().value(), 0, 1)) return kAbsent;
  output = node->output(0);
  return operand;
}

// numerator / sqrt(mean(numerator^2) + epsilon)
void fuse_quotient(Rewriter& rewriter, const Node& node, ValueId numerator, ValueId denominator) {
  Graph& graph = rewriter.graph();
  const Node* root = producer_of(graph, denominator, "Sqrt");
  const auto variance = root != nullptr ? as_shifted(graph, root->input(0)) : std::nullopt;
  if (!variance) return;
  const ValueId squared = square_of(graph, row_mean_of(graph, variance->value));
  const ValueId uncentered = centering_of(graph, numerator);
  const bool centered = uncentered != kAbsent;
  if (centered ? centering_of(graph, squared) != uncentered : squared != numerator) return;
  const std::optional<Dims> shape = graph.value(numerator).info.shape;
  if (!shape || !shape->back().known() || shape->back().is(0)) return;

  ValueId output = node.output(0);
  ValueId scale = absorb_columnwise(graph, output, "Mul", *shape);
  if (scale == kAbsent) scale = graph.add_constant(Tensor::scalar(1.0F).reshaped({1}));
  Node fused = {.op_type = centered ? "LayerNormalization" : "RMSNormalization",
                .opset = 23,
                .name = node.name,
                .attributes = {{"epsilon", variance->term}},
                .inputs = {centered ? uncentered : numerator, scale}};
  if (centered) fused.inputs.push_back(absorb_columnwise(graph, output, "Add", *shape));
  rewriter.replace(output, std::move(fused));
}

// Reshape(InstanceNormalization(Reshape(x))) * scale + bias, as PyTorch exports it.
void fuse_groups(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  const Node* split = producer_of(graph, node.input(0), "Reshape");
  const Node* join = only_consumer(graph, node.output(0), "Reshape");
  const auto is_all = [&](size_t input, float number) {
    const Tensor* constant = graph.constant(node.input(input));
    return constant != nullptr && constant->rank() == 1 &&
           std::ranges::count(constant->elements<float>(), number) == constant->size();
  };
  if (split == nullptr || join == nullptr || !is_all(1, 1) || !is_all(2, 0)) return;
  const std::optional<Dims> shape = graph.value(split->input(0)).info.shape;
  const std::optional<Dims>& grouped = graph.value(node.input(0)).info.shape;
  const std::optional<Dims>& joined = graph.value(join->output(0)).info.shape;
  const int64_t groups = graph.constant(node.input(1))->size();
  if (!shape || !grouped || !joined || shape->rank() < 3 || !provably_equal(*shape, *joined) ||
      grouped->rank() != 3 || !(*grouped)[0].is((*shape)[0]) || !(*grouped)[1].is(groups) ||
      !(*shape)[1].known() || groups == 0 || (*shape)[1].value() % groups != 0) {
    return;
  }
  const int64_t channels = (*shape)[1].value();
  ValueId output = join->output(0);
  const auto absorb = [&](std::string_view op_type, float neutral) {
    const Node* next = only_consumer(graph, output, op_type);
    const Tensor* operand = next != nullptr ? graph.constant(other_input(*next, output)) : nullptr;
    if (lies_along(operand, channels, shape->rank() - 2, shape->rank()) &&
        broadcasts_like_numpy(*next)) {
      output = next->output(0);
      return graph.add_constant(operand->reshaped({channels}));
    }
    Tensor same(DType::kFloat32, {channels});
    std::ranges::fill(same.elements<float>(), neutral);
    return graph.add_constant(std::move(same));
  };
  Node fused = {.op_type = "GroupNormalization",
                .opset = 21,
                .name = node.name,
                .attributes = {{"epsilon", node.attributes.get_float("epsilon", 1e-5F)},
                               {"num_groups", groups}},
                .inputs = {split->input(0), absorb("Mul", 1), absorb("Add", 0)}};
  rewriter.replace(output, std::move(fused));
}

}  // namespace

void fuse_normalizations(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    if (node.removed || !is_float_tensor(graph, node.output(0)) || !broadcasts_like_numpy(node))
      continue;
    if (node.is("InstanceNormalization")) fuse_groups(rewriter, node);
    if (node.is("Div")) fuse_quotient(rewriter, node, node.input(0), node.input(1));
    for (size_t side = 0; side < 2 && node.is("Mul"); ++side) {
      fuse_quotient(rewriter, node, node.input(side), reciprocal_of(graph, node.input(1 - side)));
    }
  }
}

}  // namespace sard
