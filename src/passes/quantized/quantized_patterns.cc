#include "passes/quantized/quantized_patterns.h"

#include "passes/framework/rewrite.h"

namespace sard {

bool is_byte_tensor(const Graph& graph, ValueId id) {
  return id != kAbsent && graph.value(id).info.type.is_tensor() &&
         ops::kByteTypes.contains(graph.value(id).info.type.element);
}

bool is_single(const Graph& graph, ValueId id) {
  return id != kAbsent && graph.value(id).info.shape &&
         std::ranges::all_of(*graph.value(id).info.shape, [](Dim dim) { return dim.is(1); });
}

std::optional<ByteCoding> constant_coding(const Graph& graph, ValueId scale, ValueId zero_point,
                                          ValueId bytes) {
  const float step = float_scalar(graph, scale, 1).value_or(0);
  if (!is_byte_tensor(graph, bytes) || !(step >= 1e-12F && step <= 1e12F)) return std::nullopt;
  ByteCoding coding = {step, 0, graph.value(bytes).info.type.element == DType::kInt8};
  if (zero_point == kAbsent) return coding;
  const Tensor* zero = graph.constant(zero_point);
  if (zero == nullptr || zero->size() != 1) return std::nullopt;
  coding.zero_point = static_cast<int32_t>(to_integer(*zero, "a zero point"));
  return coding;
}

std::optional<ByteCoding> coding_of(const Graph& graph, const Node& node) {
  const bool quantizes = node.is("QuantizeLinear");
  if ((!quantizes && !node.is("DequantizeLinear")) || node.attributes.get_int("precision", 0) > 1 ||
      !is_float_tensor(graph, quantizes ? node.input(0) : node.output(0))) {
    return std::nullopt;
  }
  return constant_coding(graph, node.input(1), node.input(2),
                         quantizes ? node.output(0) : node.input(0));
}

std::optional<CodedBytes> dequantized_from(const Graph& graph, ValueId id) {
  const Node* node = producer_of(graph, id, "DequantizeLinear");
  const auto coding = node != nullptr ? coding_of(graph, *node) : std::nullopt;
  return coding ? std::optional(CodedBytes{node->input(0), *coding}) : std::nullopt;
}

std::optional<CodedBytes> only_quantized_to(const Graph& graph, ValueId id) {
  const Node* node = only_consumer(graph, id, "QuantizeLinear");
  const auto coding = node != nullptr ? coding_of(graph, *node) : std::nullopt;
  return coding ? std::optional(CodedBytes{node->output(0), *coding}) : std::nullopt;
}

ValueId add_zero_point(Graph& graph, const ByteCoding& coding) {
  Tensor zero(ops::type_of(coding), {});
  *zero.data<uint8_t>() = static_cast<uint8_t>(coding.zero_point);
  return graph.add_constant(std::move(zero));
}

Node coding_node(Graph& graph, std::string op_type, ValueId input, const ByteCoding& coding) {
  return {.op_type = std::move(op_type),
          .opset = kQuantizationOpset,
          .inputs = {input, graph.add_constant(Tensor::scalar(coding.scale)),
                     add_zero_point(graph, coding)}};
}

}  // namespace sard
