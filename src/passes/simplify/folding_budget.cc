#include "passes/simplify/folding_budget.h"

#include <algorithm>
#include <unordered_set>

#include "ir/limits.h"
#include "ops/builtin.h"

namespace sard {
namespace {

// Operators that take about one pass over their inputs and outputs, or sort them.
constexpr std::string_view kStreamingOperators =
    " Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh BatchNormalization BitCast"
    " BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow Cast CastLike Ceil Celu"
    " CenterCropPad Clip Compress Concat ConstantOfShape Cos Cosh CumProd CumSum DepthToSpace"
    " DequantizeLinear Div Dropout DynamicQuantizeLinear Elu Equal Erf Exp Expand EyeLike Floor"
    " Gather GatherElements GatherND Gelu Greater GreaterOrEqual HammingWindow HannWindow"
    " HardSigmoid HardSwish Identity IsInf IsNaN LayerNormalization LeakyRelu Less LessOrEqual Log"
    " LogSoftmax LpNormalization Max Mean Min Mish Mod Mul Neg NonZero Not OneHot Or PRelu Pad Pow"
    " QuantizeLinear Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax"
    " ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Round Scatter ScatterElements"
    " ScatterND Selu Sigmoid Sign Sin Sinh Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt"
    " Sub Sum Tan Tanh Tile TopK Transpose Trilu Unique Where Xor ";

// A product does about this many multiply-adds in the time that others take for a byte.
constexpr int64_t kMultiplyAddsPerByte = 16;

int64_t stored_bytes(const Tensor& tensor) {
  int64_t bytes = tensor.byte_size();
  if (tensor.type() == DType::kString && tensor.bytes() != nullptr) {
    for (const std::string& text : tensor.elements<std::string>()) bytes += std::ssize(text);
  }
  return bytes;
}

int64_t stored_bytes(std::span<const Value> values) {
  int64_t bytes = 0;
  for (const Value& value : values) bytes = checked_add(bytes, stored_bytes(value.tensor()));
  return bytes;
}

int64_t longest_axis(const Tensor& tensor) {
  return tensor.rank() == 0 ? 1 : std::ranges::max(tensor.shape());
}

// Inlined functions share their tensors, and each counts once.
int64_t weight_bytes(const Graph& graph, std::unordered_set<const void*>& seen) {
  int64_t bytes = 0;
  const auto count = [&](const Tensor* tensor) {
    if (tensor != nullptr && seen.insert(tensor->bytes()).second) bytes += tensor->byte_size();
  };
  for (ValueId id = 0; id < graph.value_count(); ++id) count(graph.constant(id));
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node& node = graph.node(id);
    for (const auto& [name, value] : node.attributes.entries()) count(std::get_if<Tensor>(&value));
    for (const Subgraph& subgraph : node.subgraphs) bytes += weight_bytes(*subgraph.graph, seen);
  }
  return bytes;
}

bool is_custom(const Node& node) {
  return node.signature != builtin_registry().find(node.domain, node.op_type, node.opset);
}

}  // namespace

int64_t folding_budget_of(const Graph& graph) {
  std::unordered_set<const void*> seen;
  return kFoldingWork + kFoldingWorkPerWeight * weight_bytes(graph, seen);
}

std::optional<int64_t> folding_work(const Node& node, std::span<const Value> inputs,
                                    std::span<const Value> outputs) {
  const uint32_t traits = node.signature->definition.traits;
  const bool is_view = (traits & kView) != 0 && outputs.size() == 1;
  if (is_view || (traits & kReadsShapesOnly) != 0 || node.is("Constant")) return 0;
  const int64_t traffic = checked_add(stored_bytes(inputs), stored_bytes(outputs));
  if (node.is("MatMul") || node.is("Gemm")) {
    const int64_t depth =
        std::min(longest_axis(inputs[0].tensor()), longest_axis(inputs[1].tensor()));
    return checked_add(traffic,
                       checked_mul(outputs[0].tensor().size(), depth) / kMultiplyAddsPerByte);
  }
  const bool streams = node.domain.empty() &&
                       kStreamingOperators.find(' ' + node.op_type + ' ') != std::string_view::npos;
  // Custom operators are trusted.
  return streams || is_custom(node) ? std::optional(traffic) : std::nullopt;
}

}  // namespace sard
