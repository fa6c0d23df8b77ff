#include "passes/passes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "passes/framework/patterns.h"
#include "passes/quantized/quantized_patterns.h"
#include "registry/invoke.h"
#include "registry/operator.h"

namespace sard {
namespace {

// Biases and the like. Larger constants stay quantized, and are dequantized in each run.
constexpr int64_t kMostDequantizedElements = 16384;
constexpr int64_t kCodes = 256;

// The one output of an analysed node, on other inputs of the same types; nothing if it fails.
std::optional<Tensor> evaluate_on(const Graph& graph, const Node& node, std::vector<Value> inputs) {
  std::vector<Value*> operands;
  for (size_t index = 0; index < inputs.size(); ++index)
    operands.push_back(node.inputs[index] != kAbsent ? &inputs[index] : nullptr);
  Value result = Tensor::borrow(graph.value(node.output(0)).info.type.element, {0}, nullptr);
  Value* const results[] = {&result};
  Call call = {.inputs = operands, .outputs = results};
  try {
    infer_outputs(*node.op, call);
    run_on_heap(*node.op, call);
  } catch (const Error&) {
    return std::nullopt;  // The run reports it, if the node is ever reached.
  }
  return result.tensor();
}

class ByteFuser {
 public:
  explicit ByteFuser(Rewriter& rewriter) : graph_(rewriter.graph()), rewriter_(rewriter) {}

  void run() {
    visit("DequantizeLinear", [&](const Node& node) { fold(node, 1); });
    for (const NodeId id : graph_.sorted_nodes()) tabulate(graph_.node(id));
    visit("QuantizeLinear", [&](const Node& node) { fuse_before(node); });
    visit("DequantizeLinear", [&](const Node& node) { fold(node, kMostDequantizedElements); });
  }

 private:
  // A value as a function of one tensor of bytes: its element for each of their bit patterns.
  struct Table {
    ValueId source;
    Tensor elements;
  };

  void visit(std::string_view op_type, FunctionRef<void(const Node&)> body) {
    for (const NodeId id : graph_.sorted_nodes()) {
      if (graph_.node(id).is(op_type)) body(graph_.node(id));
    }
  }

  void redirect(ValueId from, ValueId to) {
    graph_.replace_uses(from, to);
    remove_if_unused(graph_, graph_.value(from).producer);
  }

  void fold(const Node& node, int64_t most_elements) {
    std::vector<Value> inputs(node.inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (node.inputs[index] == kAbsent) continue;
      const Tensor* constant = graph_.constant(node.inputs[index]);
      if (constant == nullptr || constant->size() > most_elements) return;
      inputs[index] = *constant;
    }
    if (auto result = evaluate_on(graph_, node, std::move(inputs)))
      redirect(node.output(0), graph_.add_constant(std::move(*result)));
  }

  static Tensor all_codes(DType type) {
    Tensor codes(type, {kCodes});
    std::iota(codes.data<uint8_t>(), codes.data<uint8_t>() + kCodes, uint8_t{0});
    return codes;
  }

  bool is_elementwise(const Node& node) const {
    if (node.removed || !node.domain.empty() || node.outputs.size() != 1) return false;
    if (coding_of(graph_, node)) return true;
    return is_float_tensor(graph_, node.output(0)) && broadcasts_like_numpy(node) &&
           has_trait(node, kUnary | kBroadcasts);
  }

  std::optional<Table> table_for(const Node& node) const {
    ValueId source = kAbsent;
    int constant_rank = 0;
    std::vector<Value> inputs(node.inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index) {
      const ValueId input = node.inputs[index];
      if (input == kAbsent) continue;
      const Tensor* constant = graph_.constant(input);
      if (const auto entry = tables_.find(input); entry != tables_.end()) {
        if (source != kAbsent && source != entry->second.source) return std::nullopt;
        source = entry->second.source;
        inputs[index] = entry->second.elements;
      } else if (index == 0 && node.is("DequantizeLinear")) {
        source = input;
        inputs[index] = all_codes(graph_.value(input).info.type.element);
      } else if (constant != nullptr && constant->size() == 1) {
        constant_rank = std::max(constant_rank, constant->rank());
        inputs[index] = constant->reshaped({});
      } else {
        return std::nullopt;
      }
    }
    if (source == kAbsent ||
        (!coding_of(graph_, node) && constant_rank > rank_of(graph_, source).value_or(0))) {
      return std::nullopt;
    }
    std::optional<Tensor> elements = evaluate_on(graph_, node, std::move(inputs));
    return elements ? std::optional(Table{source, std::move(*elements)}) : std::nullopt;
  }

  void tabulate(const Node& node) {
    const std::optional<Table> table = is_elementwise(node) ? table_for(node) : std::nullopt;
    if (!table) return;
    const ValueId output = node.output(0);
    tables_.emplace(output, *table);
    if (!node.is("QuantizeLinear")) return;
    if (identical(table->elements, all_codes(graph_.value(table->source).info.type.element)))
      return redirect(output, table->source);
    rewriter_.replace(output, fused_node("ByteLookup", node,
                                         {table->source, graph_.add_constant(table->elements)}));
  }

  // Takes a Relu or Clip that only the quantizer reads into its coding, and gives what comes
  // before.
  ValueId peel_clamp(ValueId id, ByteCoding& coding) const {
    if (!has_one_use(graph_, id)) return id;
    if (const Node* relu = producer_of(graph_, id, "Relu")) {
      coding.low = 0;
      return relu->input(0);
    }
    const Node* clip = producer_of(graph_, id, "Clip");
    if (clip == nullptr) return id;
    const auto bound = [&](size_t input, std::string_view name, float fallback) {
      return clip->input(input) != kAbsent
                 ? float_scalar(graph_, clip->input(input), 1).value_or(std::nanf(""))
                 : clip->attributes.get_float(name, fallback);
    };
    const float low = bound(1, "min", coding.low);
    const float high = bound(2, "max", coding.high);
    if (!(low <= high)) return id;
    coding.low = low;
    coding.high = high;
    return clip->input(0);
  }

  void fuse_before(const Node& quantizer) {
    std::optional<ByteCoding> coding = coding_of(graph_, quantizer);
    if (!coding) return;
    const ValueId result = peel_clamp(quantizer.input(0), *coding);
    if (!has_one_use(graph_, result) || graph_.value(result).producer == kNoNode) return;
    const Node& node = graph_.node(graph_.value(result).producer);
    const auto first = dequantized_from(graph_, node.input(0));
    if (!first) return;
    const auto second = dequantized_from(graph_, node.input(1));
    const int rank = rank_of(graph_, result).value_or(0);
    if ((node.is("Add") || node.is("Mul")) && second && broadcasts_like_numpy(node)) {
      rewriter_.replace(quantizer.output(0),
                        fused_node("Byte" + node.op_type, node, {first->bytes, second->bytes},
                                   ops::ByteParameters{first->coding, second->coding, *coding}));
    } else if ((node.is("AveragePool") || node.is("GlobalAveragePool")) && rank >= 3) {
      Node fused = fused_node("ByteAveragePool", node, {first->bytes}, node.attributes);
      fused.attributes.set_parameters(
          ops::ByteParameters{.left = first->coding, .result = *coding});
      rewriter_.replace_channels_last(quantizer.output(0), rank, std::move(fused));
    }
  }

  Graph& graph_;
  Rewriter& rewriter_;
  std::unordered_map<ValueId, Table> tables_;
};

}  // namespace

void fuse_byte_operators(Rewriter& rewriter) { ByteFuser(rewriter).run(); }

}  // namespace sard
