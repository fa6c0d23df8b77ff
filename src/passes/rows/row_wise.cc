#include "passes/rows/row_wise.h"

#include "passes/framework/patterns.h"
#include "passes/framework/rewrite.h"
#include "passes/quantized/quantized_patterns.h"
#include "registry/operator.h"

namespace sard {
namespace {

bool is_row_wise(const Graph& graph, const Node& node) {
  if (node.outputs.size() != 1 || rank_of(graph, node.output(0)) != 3) return false;
  if (node.is("LayerNormalization") || node.is("RMSNormalization")) {
    const int64_t axis = node.attributes.get_int("axis", -1);
    return axis == -1 || axis == 2;
  }
  return is_linear(node) || node.is("ElementwiseChain", kFusedDomain) || coding_of(graph, node) ||
         has_trait(node, kUnary) ||
         (has_trait(node, kBroadcasts) &&
          (node.domain == kFusedDomain || broadcasts_like_numpy(node)));
}

std::optional<int64_t> single_integer(const Graph& graph, ValueId id) {
  const Tensor* constant = graph.constant(id);
  if (constant == nullptr || constant->size() != 1) return std::nullopt;
  return to_integers(*constant)[0];
}

}  // namespace

bool is_linear(const Node& node) {
  return has_trait(node, kHasEpilogue) && node.op_type.ends_with("Linear");
}

std::optional<std::vector<size_t>> row_inputs(const Graph& graph, const Node& node) {
  if (!is_row_wise(graph, node)) return std::nullopt;
  std::vector<size_t> positions;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const ValueId input = node.inputs[index];
    const bool is_weight = is_linear(node) && index != 0 && index != ops::kAddendInput;
    if (input == kAbsent || (is_weight && graph.constant(input) != nullptr)) continue;
    const std::optional<Dims>& shape = graph.value(input).info.shape;
    if (!shape) return std::nullopt;
    if (product(*shape, 0, std::max(shape->rank() - 1, 0)).is(1)) continue;
    if (shape->rank() != 3 || is_weight) return std::nullopt;
    positions.push_back(index);
  }
  return positions.empty() ? std::nullopt : std::optional(positions);
}

std::optional<Token> token_read_by(const Graph& graph, const Node& node) {
  if (rank_of(graph, node.input(0)) != 3) return std::nullopt;
  const auto integer = [&](size_t input) { return single_integer(graph, node.input(input)); };
  const auto is_token_axis = [](std::optional<int64_t> axis) { return axis == 1 || axis == -2; };
  if (node.is("Gather") && is_token_axis(node.attributes.get_int("axis", 0))) {
    if (integer(1) == 0) return Token::kFirst;
    if (integer(1) == -1) return Token::kLast;
  }
  if (node.is("Slice") && is_token_axis(integer(3)) &&
      (node.input(4) == kAbsent || integer(4) == 1)) {
    if (integer(1) == 0 && integer(2) == 1) return Token::kFirst;
    if (integer(1) == -1 && integer(2) >= INT32_MAX) return Token::kLast;
  }
  return std::nullopt;
}

}  // namespace sard
