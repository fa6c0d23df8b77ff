#include "passes/passes.h"

#include <algorithm>

#include "passes/framework/patterns.h"

namespace sard {
namespace {

std::optional<ChannelAffine> affine_of(const Graph& graph, const Node& node, ValueId image,
                                       const Tensor& weights) {
  const int64_t channels = weights.dim(0);
  if (node.is("BatchNormalization")) return normalization_affine(graph, node, channels);
  if (!(node.is("Mul") || node.is("Add")) || !broadcasts_like_numpy(node)) return std::nullopt;
  const ValueId operand = other_input(node, image);
  const Tensor* constant = graph.constant(operand);
  const bool uniform = float_scalar(graph, operand, weights.rank()).has_value();
  if (!uniform && !lies_along(constant, channels, weights.rank() - 2, weights.rank()))
    return std::nullopt;
  ChannelAffine affine(channels);
  const Array<double>& target = node.is("Mul") ? affine.scales : affine.shifts;
  for (int64_t channel = 0; channel < channels; ++channel)
    target[channel] = constant->data<float>()[uniform ? 0 : channel];
  return affine;
}

Tensor scaled_weights(const Tensor& weights, const ChannelAffine& affine) {
  Tensor scaled(DType::kFloat32, weights.shape());
  const int64_t size = weights.size() / weights.dim(0);
  for (int64_t channel = 0; channel < weights.dim(0); ++channel) {
    const float* from = weights.data<float>() + channel * size;
    std::transform(from, from + size, scaled.data<float>() + channel * size,
                   [scale = static_cast<float>(affine.scales[channel])](float weight) {
                     return weight * scale;
                   });
  }
  return scaled;
}

// Returns the Conv that has absorbed its consumer, or kNoNode.
NodeId fold_consumer(Rewriter& rewriter, NodeId id) {
  Graph& graph = rewriter.graph();
  const Node& conv = graph.node(id);
  if (!conv.is("Conv") || !has_one_use(graph, conv.output(0))) return kNoNode;
  const Tensor* weights = graph.constant(conv.input(1));
  const Tensor* bias = graph.constant(conv.input(2));
  if (weights == nullptr || weights->type() != DType::kFloat32 || weights->rank() < 3 ||
      weights->size() == 0 ||
      (conv.input(2) != kAbsent && !lies_along(bias, weights->dim(0), 0, 1))) {
    return kNoNode;
  }
  const Node& consumer = graph.node(graph.value(conv.output(0)).uses[0].node);
  const std::optional<ChannelAffine> affine = affine_of(graph, consumer, conv.output(0), *weights);
  if (!affine || !is_finite(*affine)) return kNoNode;
  Tensor new_bias(DType::kFloat32, {weights->dim(0)});
  for (int64_t channel = 0; channel < new_bias.size(); ++channel) {
    const double old = bias != nullptr ? bias->data<float>()[channel] : 0;
    new_bias.data<float>()[channel] =
        static_cast<float>(old * affine->scales[channel] + affine->shifts[channel]);
  }
  const ValueId new_weights =
      consumer.is("Add")
          ? conv.input(1)
          : graph.add_constant(scaled_weights(*weights, *affine), graph.value(conv.input(1)).name);
  return rewriter.replace(consumer.output(0),
                          {.op_type = "Conv",
                           .opset = conv.opset,
                           .name = conv.name,
                           .attributes = conv.attributes,
                           .inputs = {conv.input(0), new_weights, graph.add_constant(new_bias)}});
}

}  // namespace

void fold_into_conv(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  constexpr int kMostFolds = 8;  // Each one rewrites the weights.
  for (NodeId id : graph.sorted_nodes()) {
    for (int folds = 0; folds < kMostFolds && id != kNoNode; ++folds)
      id = fold_consumer(rewriter, id);
  }
}

}  // namespace sard
