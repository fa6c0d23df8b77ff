#include "passes/passes.h"

#include <algorithm>

#include "ops/fused/fused_epilogue.h"
#include "ops/fused/parameters.h"

namespace sard {
namespace {

// The weights of a fused Conv in two dimensions, if they and its bias are constant and agree.
const Tensor* constant_weights(const Graph& graph, const Node& conv) {
  if (!conv.is("Conv", kFusedDomain)) return nullptr;
  const Tensor* weights = graph.constant(conv.input(1));
  if (weights == nullptr || weights->rank() != 4 || weights->size() == 0) return nullptr;
  if (conv.input(ops::kBiasInput) == kAbsent) return weights;
  const Tensor* bias = graph.constant(conv.input(ops::kBiasInput));
  return bias != nullptr && bias->shape() == Shape{weights->dim(0)} ? weights : nullptr;
}

// Whether `conv` is pointwise, and its weights have this many channels on `axis`.
bool is_pointwise(const Graph& graph, const Node& conv, int axis, int64_t channels) {
  const Tensor* weights = constant_weights(graph, conv);
  const auto all_are = [&](std::string_view name, int64_t value) {
    const Ints& list = conv.attributes.get_ints(name);
    return std::ranges::count(list, value) == std::ssize(list);
  };
  return weights != nullptr && weights->dim(axis) == channels && weights->dim(2) == 1 &&
         weights->dim(3) == 1 && conv.attributes.get_int("group", 1) == 1 &&
         all_are("strides", 1) && all_are("pads", 0);
}

const Node* expansion_of(const Graph& graph, const Node& depthwise, int64_t channels) {
  const Node* before = producer_of(graph, depthwise.input(0), "Conv", kFusedDomain);
  const bool fits = before != nullptr && has_one_use(graph, depthwise.input(0)) &&
                    before->input(ops::kAddendInput) == kAbsent &&
                    is_pointwise(graph, *before, 0, channels);
  return fits ? before : nullptr;
}

const Node* projection_of(const Graph& graph, const Node& depthwise, int64_t channels) {
  const ValueId filtered = depthwise.output(0);
  if (depthwise.input(ops::kAddendInput) != kAbsent) return nullptr;
  const Node* after = only_consumer(graph, filtered, "Conv", kFusedDomain);
  const bool fits =
      after != nullptr && after->input(0) == filtered && is_pointwise(graph, *after, 1, channels);
  return fits ? after : nullptr;
}

void fuse_around(Rewriter& rewriter, const Node& conv) {
  Graph& graph = rewriter.graph();
  const Tensor* weights = constant_weights(graph, conv);
  if (weights == nullptr || weights->dim(1) != 1) return;
  const int64_t channels = weights->dim(0);
  if (conv.attributes.get_int("group", 1) != channels) return;
  const Node* before = expansion_of(graph, conv, channels);
  const Node* after = projection_of(graph, conv, channels);
  if (before == nullptr && after == nullptr) return;

  const Node& last = after != nullptr ? *after : conv;
  Node fused = fused_node(
      "SeparableConv", conv,
      {conv.input(0), conv.input(1), last.input(ops::kBiasInput), last.input(ops::kAddendInput)},
      conv.attributes);
  fused.inputs.resize(ops::kProjectionInput + 2, kAbsent);
  ops::ProductParameters parameters = ops::product_parameters(last.attributes);
  if (before != nullptr) {
    fused.inputs[0] = before->input(0);
    fused.inputs[ops::kExpansionInput] = before->input(1);
    fused.inputs[ops::kExpansionInput + 1] = before->input(ops::kBiasInput);
    parameters.after_expansion = ops::product_parameters(before->attributes).activation;
  }
  if (after != nullptr) {
    fused.inputs[ops::kProjectionInput] = after->input(1);
    fused.inputs[ops::kProjectionInput + 1] = conv.input(ops::kBiasInput);
    parameters.before_projection = ops::product_parameters(conv.attributes).activation;
  }
  fused.attributes.set_parameters(parameters);
  rewriter.replace(last.output(0), std::move(fused));
}

}  // namespace

void fuse_separable(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) fuse_around(rewriter, graph.node(id));
}

}  // namespace sard
