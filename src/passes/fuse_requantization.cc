#include "passes/fuse_requantization.h"

#include "ops/common/fused_epilogue.h"
#include "passes/quantized_patterns.h"
#include "passes/rewrite.h"

namespace sard {
namespace {

// Each of the two changes the node, and returns the value that it then stands for.

ValueId absorb_quantizer(const Graph& graph, Node& product, ValueId output) {
  using Kind = kernels::Activation::Kind;
  std::optional<CodedBytes> target = only_quantized_to(graph, output);
  const kernels::Activation activation = ops::fused_activation(product.attributes);
  const bool clamps = activation.kind == Kind::kClamp && activation.alpha <= activation.beta;
  if (!target || (!clamps && activation.kind != Kind::kIdentity)) return output;
  if (clamps) {
    target->coding.low = activation.alpha;
    target->coding.high = activation.beta;
  }
  ops::set_fused_activation(product.attributes, {});
  ops::set_coding(product.attributes, "y", target->coding);
  return target->bytes;
}

ValueId absorb_byte_sum(const Graph& graph, Node& product, ValueId output) {
  const Node* sum = only_consumer(graph, output, "ByteAdd", kFusedDomain);
  if (sum == nullptr) return output;
  const bool is_first = sum->input(0) == output;
  const ValueId addend = other_input(*sum, output);
  const auto written = ops::find_coding(product.attributes, "y");
  const auto read = ops::find_coding(sum->attributes, is_first ? "a" : "b");
  if (!written || !read || written->scale != read->scale || written->zero_point != read->zero_point)
    return output;
  // An addend that is known to broadcast gains nothing from being fused.
  const std::optional<Dims>& own = graph.value(output).info.shape;
  const std::optional<Dims>& other = graph.value(addend).info.shape;
  if (own && other && !may_be_equal(*own, *other)) return output;
  product.inputs[ops::kAddendInput] = addend;
  product.attributes.set("addend", sum->attributes.get_floats(is_first ? "b" : "a"));
  product.attributes.set("sum", sum->attributes.get_floats("y"));
  return sum->output(0);
}

}  // namespace

bool fuse_requantization(Graph& graph, PassContext& /*context*/) {
  bool changed = false;
  const std::vector<NodeId> order = graph.sorted_nodes();
  // Of two products that are summed, the later one takes the sum.
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Node& node = graph.node(*id);
    if ((!node.is("IntegerLinear", kFusedDomain) && !node.is("IntegerConv", kFusedDomain)) ||
        node.input(ops::kAddendInput) != kAbsent) {
      continue;
    }
    Node fused = copy_of_node(node);
    const ValueId output =
        absorb_byte_sum(graph, fused, absorb_quantizer(graph, fused, node.output(0)));
    if (output == node.output(0)) continue;
    replace_producer(graph, output, std::move(fused));
    changed = true;
  }
  return changed;
}

}  // namespace sard
