#include "passes/passes.h"

#include "ops/fused/fused_epilogue.h"
#include "passes/framework/patterns.h"
#include "registry/operator.h"

namespace sard {
namespace {

using kernels::Activation;

std::optional<Activation> activation_of(const Graph& graph, const Node& node) {
  if (!node.is("Clip") || node.opset < 11) return node.op->as_activation();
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

// Takes in the activation that alone reads `output`, and returns what is then computed.
ValueId absorb_activation(const Graph& graph, ValueId output, Node& fused) {
  if (!has_one_use(graph, output)) return output;
  const Node& consumer = graph.node(graph.value(output).uses[0].node);
  const std::optional<Activation> activation = activation_of(graph, consumer);
  if (!activation || consumer.input(0) != output) return output;
  ops::ProductParameters parameters = ops::product_parameters(fused.attributes);
  parameters.activation = *activation;
  fused.attributes.set_parameters(parameters);
  return consumer.output(0);
}

ValueId absorb_sums(const Graph& graph, ValueId output, Node& fused) {
  fused.inputs.resize(std::max(fused.inputs.size(), ops::kAddendInput + 1), kAbsent);
  ValueId& bias = fused.inputs[ops::kBiasInput];
  ValueId& addend = fused.inputs[ops::kAddendInput];
  for (const Node* sum = nullptr; addend == kAbsent && (sum = only_sum(graph, output)) != nullptr;
       output = sum->output(0)) {
    const ValueId term = other_input(*sum, output);
    if (bias == kAbsent && !fused.op_type.starts_with("Conv") && is_bias_for(graph, term, output)) {
      bias = term;
    } else if (may_be_residual(graph, term, output)) {
      addend = term;
    } else {
      break;
    }
  }
  return output;
}

void fuse_after(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  Node fused = fused_node(node.op_type, node, node.inputs, node.attributes);
  ValueId output = node.output(0);
  if (has_trait(node, kHasEpilogue)) output = absorb_sums(graph, output, fused);
  output = absorb_activation(graph, output, fused);
  if (output != node.output(0)) rewriter.replace(output, std::move(fused));
}

}  // namespace

void fuse_epilogues(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  const std::vector<NodeId> order = graph.sorted_nodes();
  // Of two products that are summed, the later one takes the sum, while it is still in cache.
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Node& node = graph.node(*id);
    const bool activates =
        has_trait(node, kHasEpilogue) || node.is("GroupNormalization", kFusedDomain);
    if (activates && is_float_tensor(graph, node.output(0))) fuse_after(rewriter, node);
  }
}

}  // namespace sard
