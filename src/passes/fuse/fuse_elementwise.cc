#include "passes/passes.h"

#include <algorithm>
#include <map>

#include "ops/fused/parameters.h"
#include "passes/framework/patterns.h"
#include "registry/operator.h"

namespace sard {
namespace {

using kernels::Binary;
using kernels::Unary;
using ops::ElementwiseFunction;

// Each input of a chain is a stream through the cache.
constexpr size_t kLongestChain = 24;

constexpr std::pair<std::string_view, ElementwiseFunction> kFunctions[] = {
    {"Abs", Unary::kAbs},       {"Add", Binary::kAdd},
    {"Ceil", Unary::kCeil},     {"Cos", Unary::kCos},
    {"Div", Binary::kDivide},   {"Erf", Unary::kErf},
    {"Exp", Unary::kExp},       {"Floor", Unary::kFloor},
    {"Log", Unary::kLog},       {"Max", Binary::kMaximum},
    {"Min", Binary::kMinimum},  {"Mish", Unary::kMish},
    {"Mul", Binary::kMultiply}, {"Neg", Unary::kNegate},
    {"Round", Unary::kRound},   {"Reciprocal", Unary::kReciprocal},
    {"Sin", Unary::kSin},       {"Softplus", Unary::kSoftplus},
    {"Sqrt", Unary::kSqrt},     {"Sub", Binary::kSubtract},
    {"Sum", Binary::kAdd}};

std::optional<ElementwiseFunction> function_of(const Graph& graph, const Node& node) {
  if (node.outputs.size() != 1 || !is_float_tensor(graph, node.output(0))) return std::nullopt;
  if (const auto activation = node.op->as_activation()) return *activation;
  // With an axis, old opsets broadcast in another way.
  if (!node.domain.empty() || node.attributes.has("axis")) return std::nullopt;
  if (node.is("Clip")) return constant_clamp(graph, node, kMaxRank);
  if (node.is("Pow")) {
    const auto exponent =
        float_scalar(graph, node.input(1), rank_of(graph, node.input(0)).value_or(0));
    if (const auto power = exponent ? kernels::power_function(*exponent) : std::nullopt)
      return *power;
  }
  for (const auto& [name, function] : kFunctions) {
    const size_t arity = std::holds_alternative<Binary>(function) ? 2 : 1;
    if (node.op_type == name && node.inputs.size() == arity) return function;
  }
  return std::nullopt;
}

// Such a value gains nothing from tiles, and may be one that the executor keeps between runs.
bool is_broadcast_into(const GraphValue& part, const GraphValue& whole) {
  if (!part.info.shape || !whole.info.shape) return false;
  const Dims& small = *part.info.shape;
  const Dims& large = *whole.info.shape;
  for (int back = 1; back <= large.rank(); ++back) {
    const bool single = back > small.rank() || small[small.rank() - back].is(1);
    if (single && !large[large.rank() - back].is(1)) return true;
  }
  return false;
}

struct Member {
  const Node* node;
  ElementwiseFunction function;

  ValueId left() const { return node->input(0); }
  ValueId right() const { return node->input(std::holds_alternative<Binary>(function) ? 1 : 0); }
};

using Group = std::vector<Member>;  // Consumers come before their producers.

std::vector<Group> find_groups(const Graph& graph) {
  std::vector<Group> groups;
  std::vector<int> group_of(graph.node_count(), -1);
  std::vector<NodeId> order = graph.sorted_nodes();
  std::ranges::reverse(order);
  for (const NodeId id : order) {
    const Node& node = graph.node(id);
    const std::optional<ElementwiseFunction> function = function_of(graph, node);
    if (!function) continue;
    const GraphValue& result = graph.value(node.output(0));
    int group = result.uses.empty() || result.output_uses > 0 ? -1 : group_of[result.uses[0].node];
    const bool joins =
        group >= 0 && groups[group].size() < kLongestChain &&
        std::ranges::all_of(result.uses, [&](Use use) { return group_of[use.node] == group; }) &&
        !is_broadcast_into(result, graph.value(groups[group][0].node->output(0)));
    if (!joins) {
      group = static_cast<int>(groups.size());
      groups.emplace_back();
    }
    groups[group].push_back({&node, *function});
    group_of[id] = group;
  }
  return groups;
}

void fuse(Rewriter& rewriter, Group group) {
  std::ranges::reverse(group);
  std::map<ValueId, int64_t> operands;
  std::vector<ValueId> inputs;
  for (const Member& member : group) {
    for (const ValueId value : {member.left(), member.right()}) {
      if (operands.emplace(value, inputs.size()).second) inputs.push_back(value);
    }
    operands[member.node->output(0)] = -1;  // Its number follows those of all the inputs.
  }
  std::vector<ops::ElementwiseStep> steps;
  for (const Member& member : group) {
    operands[member.node->output(0)] = std::ssize(inputs) + std::ssize(steps);
    steps.push_back({member.function, operands[member.left()], operands[member.right()]});
  }
  const Node& last = *group.back().node;
  rewriter.replace(last.output(0), fused_node("ElementwiseChain", last, inputs, steps));
}

}  // namespace

void fuse_elementwise(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const Group& group : find_groups(graph)) {
    if (group.size() < 2) continue;
    fuse(rewriter, group);
  }
}

}  // namespace sard
