#include "passes/fuse_epilogues.h"

#include "ops/common/activation_operator.h"
#include "ops/common/fused_epilogue.h"
#include "passes/patterns.h"
#include "passes/rewrite.h"

namespace sard {
namespace {

using kernels::Activation;

std::optional<Activation> activation_of(const Graph& graph, const Node& node) {
  const auto* op = dynamic_cast<const ops::ActivationOperator*>(node.op.get());
  if (op == nullptr) return std::nullopt;
  if (!node.is("Clip") || node.opset < 11) return op->as_activation();
  return constant_clamp(graph, node, 1);
}

bool is_bias_for(const Graph& graph, ValueId id, ValueId product) {
  const std::optional<Dims>& shape = graph.value(product).info.shape;
  return shape && shape->back().known() &&
         lies_along(graph.constant(id), shape->back().value(), 0, shape->rank());
}

// An addend that is known to broadcast gains nothing from being fused.
bool may_be_residual(const Graph& graph, ValueId id, ValueId product) {
  const std::optional<Dims>& left = graph.value(id).info.shape;
  const std::optional<Dims>& right = graph.value(product).info.shape;
  return !left || !right || may_be_equal(*left, *right);
}

const Node* only_sum(const Graph& graph, ValueId id) {
  const Node* sum = only_consumer(graph, id, "Add");
  if (sum == nullptr) sum = only_consumer(graph, id, "Sum");
  return sum != nullptr && sum->inputs.size() == 2 && broadcasts_like_numpy(*sum) ? sum : nullptr;
}

bool fuse_after(Graph& graph, const Node& node) {
  Node fused = fused_node(node.op_type, node, node.inputs, node.attributes);
  fused.inputs.resize(std::max(fused.inputs.size(), ops::kAddendInput + 1), kAbsent);
  ValueId& bias = fused.inputs[ops::kBiasInput];
  ValueId& addend = fused.inputs[ops::kAddendInput];
  ValueId output = node.output(0);
  for (const Node* sum = nullptr; addend == kAbsent && (sum = only_sum(graph, output)) != nullptr;
       output = sum->output(0)) {
    const ValueId term = other_input(*sum, output);
    if (bias == kAbsent && !node.op_type.starts_with("Conv") && is_bias_for(graph, term, output)) {
      bias = term;
    } else if (may_be_residual(graph, term, output)) {
      addend = term;
    } else {
      break;
    }
  }
  if (has_one_use(graph, output)) {
    const Node& consumer = graph.node(graph.value(output).uses[0].node);
    const std::optional<Activation> activation = activation_of(graph, consumer);
    if (activation && consumer.input(0) == output) {
      ops::set_fused_activation(fused.attributes, *activation);
      output = consumer.output(0);
    }
  }
  if (output == node.output(0)) return false;
  replace_producer(graph, output, std::move(fused));
  return true;
}

}  // namespace

bool fuse_epilogues(Graph& graph, PassContext& /*context*/) {
  bool changed = false;
  const std::vector<NodeId> order = graph.sorted_nodes();
  // Of two products that are summed, the later one takes the sum, while it is still in cache.
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Node& node = graph.node(*id);
    for (const std::string_view name :
         {"Linear", "Conv", "ConvTranspose", "IntegerLinear", "IntegerConv", "LowBitLinear"}) {
      if (node.is(name, kFusedDomain) && is_float_tensor(graph, node.output(0)))
        changed |= fuse_after(graph, node);
    }
  }
  return changed;
}

}  // namespace sard
