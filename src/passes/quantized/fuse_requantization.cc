#include "passes/passes.h"

#include "ops/fused/fused_epilogue.h"
#include "passes/quantized/quantized_patterns.h"

namespace sard {
namespace {

// Each of the two changes the product, and returns the value that it then stands for.

ValueId absorb_quantizer(const Graph& graph, ops::ProductParameters& product, ValueId output) {
  using Kind = kernels::Activation::Kind;
  std::optional<CodedBytes> target = only_quantized_to(graph, output);
  const kernels::Activation activation = product.activation;
  const bool clamps = activation.kind == Kind::kClamp && activation.alpha <= activation.beta;
  if (!target || (!clamps && activation.kind != Kind::kIdentity)) return output;
  if (clamps) {
    target->coding.low = activation.alpha;
    target->coding.high = activation.beta;
  }
  product.activation = {};
  product.coding = target->coding;
  return target->bytes;
}

ValueId absorb_byte_sum(const Graph& graph, Node& node, ops::ProductParameters& product,
                        ValueId output) {
  const Node* sum = only_consumer(graph, output, "ByteAdd", kFusedDomain);
  if (sum == nullptr) return output;
  const bool is_first = sum->input(0) == output;
  const ValueId addend = other_input(*sum, output);
  const auto codings = sum->attributes.parameters<ops::ByteParameters>();
  const std::optional<ByteCoding>& written = product.coding;
  const ByteCoding& read = is_first ? codings.left : codings.right;
  if (!written || written->scale != read.scale || written->zero_point != read.zero_point)
    return output;
  // An addend that is known to broadcast gains nothing from being fused.
  const std::optional<Dims>& own = graph.value(output).info.shape;
  const std::optional<Dims>& other = graph.value(addend).info.shape;
  if (own && other && !may_be_equal(*own, *other)) return output;
  node.inputs[ops::kAddendInput] = addend;
  product.addend_coding = is_first ? codings.right : codings.left;
  product.sum_coding = codings.result;
  return sum->output(0);
}

}  // namespace

void fuse_requantization(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  const std::vector<NodeId> order = graph.sorted_nodes();
  // Of two products that are summed, the later one takes the sum.
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Node& node = graph.node(*id);
    if (!has_trait(node, kRequantizes) || node.input(ops::kAddendInput) != kAbsent) continue;
    Node fused = copy_of_node(node);
    ops::ProductParameters product = ops::product_parameters(node.attributes);
    const ValueId output =
        absorb_byte_sum(graph, fused, product, absorb_quantizer(graph, product, node.output(0)));
    fused.attributes.set_parameters(product);
    if (output == node.output(0)) continue;
    rewriter.replace(output, std::move(fused));
  }
}

}  // namespace sard
