#include "passes/fuse_expansions.h"

#include <algorithm>

#include "ops/common/fused_epilogue.h"
#include "passes/rewrite.h"

namespace sard {
namespace {

// The weights of a fused Conv in two dimensions, if they and its bias are constant.
const Tensor* constant_weights(const Graph& graph, const Node& conv) {
  const Tensor* weights = graph.constant(conv.input(1));
  const ValueId bias = conv.input(ops::kBiasInput);
  const bool usable = weights != nullptr && weights->rank() == 4 && weights->size() > 0 &&
                      (bias == kAbsent || graph.constant(bias) != nullptr);
  return usable ? weights : nullptr;
}

bool is_pointwise(const Node& conv, const Tensor& weights) {
  const auto all_are = [&](std::string_view name, int64_t value) {
    const Ints& list = conv.attributes.get_ints(name);
    return std::ranges::count(list, value) == std::ssize(list);
  };
  return weights.dim(2) == 1 && weights.dim(3) == 1 && conv.attributes.get_int("group", 1) == 1 &&
         all_are("strides", 1) && all_are("pads", 0) && conv.input(ops::kAddendInput) == kAbsent &&
         conv.input(ops::kExpansionInput) == kAbsent;
}

bool fuse_into(Graph& graph, const Node& conv) {
  const Node* before = producer_of(graph, conv.input(0), "Conv", kFusedDomain);
  if (before == nullptr || !has_one_use(graph, conv.input(0))) return false;
  const Tensor* expansion = constant_weights(graph, *before);
  const Tensor* weights = constant_weights(graph, conv);
  if (expansion == nullptr || weights == nullptr || !is_pointwise(*before, *expansion))
    return false;
  const int64_t channels = expansion->dim(0);
  const Tensor* bias = graph.constant(before->input(ops::kBiasInput));
  if (weights->dim(0) != channels || weights->dim(1) != 1 ||
      conv.attributes.get_int("group", 1) != channels ||
      (bias != nullptr && bias->size() != channels)) {
    return false;
  }
  Node fused = fused_node("Conv", conv, conv.inputs, conv.attributes);
  fused.inputs.resize(ops::kExpansionInput, kAbsent);
  fused.inputs[0] = before->input(0);
  fused.inputs.push_back(before->input(1));
  fused.inputs.push_back(before->input(ops::kBiasInput));
  ops::set_fused_activation(fused.attributes, ops::fused_activation(before->attributes),
                            "expansion");
  replace_producer(graph, conv.output(0), std::move(fused));
  return true;
}

}  // namespace

bool fuse_expansions(Graph& graph, PassContext& /*context*/) {
  bool changed = false;
  for (const NodeId id : graph.sorted_nodes()) {
    if (graph.node(id).is("Conv", kFusedDomain)) changed |= fuse_into(graph, graph.node(id));
  }
  return changed;
}

}  // namespace sard
