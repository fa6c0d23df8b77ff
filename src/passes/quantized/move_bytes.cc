// DequantizeLinear moves down past such an operator, or QuantizeLinear up. Where the two then meet,
// fuse_byte_operators removes them.
#include "passes/passes.h"

#include <algorithm>

#include "passes/quantized/quantized_patterns.h"

namespace sard {
namespace {

constexpr std::string_view kByteMovers[] = {
    "DepthToSpace", "Flatten", "Gather",  "GatherElements", "Reshape",  "Slice",
    "SpaceToDepth", "Split",   "Squeeze", "Transpose",      "Unsqueeze"};
// From these opsets on, the operators take bytes, and have the inputs that this file expects.
constexpr int kFirstByteMovingOpset = 10;
constexpr int kFirstOpsetWithPadValue = 11;

class ByteMover {
 public:
  explicit ByteMover(Rewriter& rewriter) : graph_(rewriter.graph()), rewriter_(rewriter) {}

  void run() {
    for (const NodeId id : graph_.sorted_nodes()) {
      if (graph_.node(id).is("QuantizeLinear")) make_unsigned(graph_.node(id));
    }
    for (const NodeId id : graph_.sorted_nodes()) {
      const Node& node = graph_.node(id);
      if (node.removed || !node.domain.empty() || node.opset < kFirstByteMovingOpset) continue;
      if (node.is("Concat") || node.is("Where")) {
        quantize_inputs(node);
      } else if (const auto source = dequantized_from(graph_, node.input(0))) {
        dequantize_outputs(id, *source);
      }
    }
  }

 private:
  // The products take unsigned bytes on their left, and would have to copy signed ones.
  void make_unsigned(const Node& quantizer) {
    const auto unsigned_twin = [](ByteCoding coding) {
      return ByteCoding{coding.scale, coding.zero_point + 128};
    };
    const std::optional<ByteCoding> coding = coding_of(graph_, quantizer);
    const GraphValue& bytes = graph_.value(quantizer.output(0));
    if (!coding || !coding->is_signed || bytes.output_uses > 0) return;
    std::vector<std::pair<ValueId, ByteCoding>> readings;
    for (const Use use : bytes.uses) {
      const Node& reader = graph_.node(use.node);
      const std::optional<ByteCoding> reading = coding_of(graph_, reader);
      if (!reading) return;
      readings.emplace_back(reader.output(0), unsigned_twin(*reading));
    }
    Node twin = coding_node(graph_, "QuantizeLinear", quantizer.input(0), unsigned_twin(*coding));
    twin.name = quantizer.name;
    const ValueId moved = rewriter_.emit(std::move(twin));
    for (const auto& [output, reading] : readings)
      rewriter_.replace(output, coding_node(graph_, "DequantizeLinear", moved, reading));
  }

  // The node on bytes, if that gives the same numbers and is no more work.
  std::optional<Node> on_bytes(const Node& node, const CodedBytes& source) {
    // The products look for their weights behind a Transpose, and take them as they are.
    if (graph_.constant(source.bytes) != nullptr && !node.is("Gather")) return std::nullopt;
    const bool only_moves = std::ranges::find(kByteMovers, node.op_type) != std::end(kByteMovers);
    const auto target =
        node.outputs.size() == 1 ? only_quantized_to(graph_, node.output(0)) : std::nullopt;
    if (!only_moves && !(target && target->coding == source.coding)) return std::nullopt;
    Node moved = copy_of_node(node);
    moved.inputs[0] = source.bytes;
    if (only_moves || node.is("MaxPool")) return moved;
    if (node.is("Resize") && node.attributes.get_string("mode", "nearest") == "nearest" &&
        node.attributes.get_string("coordinate_transformation_mode", "") != "tf_crop_and_resize") {
      return moved;
    }
    if (!node.is("Pad") || node.opset < kFirstOpsetWithPadValue ||
        (node.input(2) != kAbsent && float_scalar(graph_, node.input(2), 1) != 0.0F)) {
      return std::nullopt;
    }
    moved.inputs.resize(std::max<size_t>(moved.inputs.size(), 3));
    moved.inputs[2] = add_zero_point(graph_, source.coding);
    return moved;
  }

  void dequantize_outputs(NodeId id, const CodedBytes& source) {
    std::optional<Node> moved = on_bytes(graph_.node(id), source);
    if (!moved) return;
    rewriter_.replace_all(id, std::move(*moved), [&](ValueId bytes) {
      return coding_node(graph_, "DequantizeLinear", bytes, source.coding);
    });
  }

  void quantize_inputs(const Node& node) {
    const std::optional<CodedBytes> target = only_quantized_to(graph_, node.output(0));
    if (!target) return;
    Node moved = copy_of_node(node);
    const auto data = std::span(moved.inputs).subspan(node.is("Where") ? 1 : 0);
    if (!std::ranges::all_of(data,
                             [&](ValueId id) { return dequantized_from(graph_, id).has_value(); }))
      return;
    for (ValueId& input : data)
      input = rewriter_.emit(coding_node(graph_, "QuantizeLinear", input, target->coding));
    rewriter_.replace(target->bytes, std::move(moved));
  }

  Graph& graph_;
  Rewriter& rewriter_;
};

}  // namespace

void move_bytes(Rewriter& rewriter) { ByteMover(rewriter).run(); }

}  // namespace sard
