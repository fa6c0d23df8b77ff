#include "passes/passes.h"

#include <numbers>

#include "passes/framework/patterns.h"

namespace sard {
namespace {

// A value as factor * x^power * gate^gates.
struct Monomial {
  double factor = 1;
  int power = 0;
  int gates = 0;

  bool is(double wanted_factor, int wanted_power, int wanted_gates = 0) const {
    return is_about(factor, wanted_factor) && power == wanted_power && gates == wanted_gates;
  }
};

// Exporters group the factors of a product in every order.
std::optional<Monomial> as_monomial(const Graph& graph, ValueId id, ValueId x,
                                    ValueId gate = kAbsent, int depth = 3) {
  if (id == x) return Monomial{.power = 1};
  if (id == gate) return Monomial{.gates = 1};
  if (depth == 0) return std::nullopt;
  if (const std::optional<Scaled> scaled = as_scaled(graph, id)) {
    std::optional<Monomial> inner = as_monomial(graph, scaled->value, x, gate, depth - 1);
    if (inner) inner->factor *= scaled->factor;
    return inner;
  }
  if (const Node* power = producer_of(graph, id, "Pow")) {
    const bool cubes = power->input(0) == x && scalar_beside(graph, power->input(1), x) == 3.0F;
    return cubes ? std::optional(Monomial{.power = 3}) : std::nullopt;
  }
  const Node* product = producer_of(graph, id, "Mul");
  if (product == nullptr) return std::nullopt;
  const auto left = as_monomial(graph, product->input(0), x, gate, depth - 1);
  const auto right = as_monomial(graph, product->input(1), x, gate, depth - 1);
  if (!left || !right) return std::nullopt;
  return Monomial{left->factor * right->factor, left->power + right->power,
                  left->gates + right->gates};
}

// Replaces factor * x * gate by the node, if that is all that the gate is used for.
bool replace_gated(Rewriter& rewriter, ValueId x, ValueId gate, double factor, Node node) {
  Graph& graph = rewriter.graph();
  ValueId product = gate;
  for (int step = 0; step < 2; ++step) {
    const Node* next = only_consumer(graph, product, "Mul");
    if (next == nullptr) next = only_consumer(graph, product, "Div");
    if (next == nullptr) return false;
    product = next->output(0);
    const std::optional<Monomial> monomial = as_monomial(graph, product, x, gate);
    if (!monomial || !monomial->is(factor, 1, 1)) continue;
    node.name = next->name;
    node.inputs = {x};
    rewriter.replace(product, std::move(node));
    return true;
  }
  return false;
}

// x * (1 + curve) / 2
bool replace_gelu(Rewriter& rewriter, ValueId x, const Node& curve, std::string approximation) {
  Graph& graph = rewriter.graph();
  const Node* sum = only_consumer(graph, curve.output(0), "Add");
  const auto shifted = sum != nullptr ? as_shifted(graph, sum->output(0)) : std::nullopt;
  return shifted && shifted->term == 1 &&
         replace_gated(rewriter, x, sum->output(0), 0.5,
                       {.op_type = "Gelu",
                        .opset = 20,
                        .attributes = {{"approximate", std::move(approximation)}}});
}

bool fuse_at_erf(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  const std::optional<Scaled> argument = as_scaled(graph, node.input(0));
  return argument && is_about(argument->factor, 1 / std::numbers::sqrt2) &&
         replace_gelu(rewriter, argument->value, node, "none");
}

// tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))
bool fuse_at_tanh(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  const std::optional<Scaled> argument = as_scaled(graph, node.input(0));
  if (!argument || !is_about(argument->factor, std::numbers::sqrt2 * std::numbers::inv_sqrtpi))
    return false;
  const Node* sum = producer_of(graph, argument->value, "Add");
  for (size_t side = 0; sum != nullptr && side < 2; ++side) {
    const ValueId x = sum->input(side);
    const std::optional<Monomial> cube = as_monomial(graph, sum->input(1 - side), x);
    if (cube && cube->is(0.044715, 3)) return replace_gelu(rewriter, x, node, "tanh");
  }
  return false;
}

bool fuse_at_sigmoid(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  const auto replace = [&](ValueId x, float alpha) {
    return replace_gated(rewriter, x, node.output(0), 1,
                         {.op_type = "Swish", .opset = 24, .attributes = {{"alpha", alpha}}});
  };
  const std::optional<Scaled> argument = as_scaled(graph, node.input(0));
  return replace(node.input(0), 1) || (argument && replace(argument->value, argument->factor));
}

bool fuse_at_hard_sigmoid(Rewriter& rewriter, const Node& node) {
  return is_about(node.attributes.get_float("alpha", 0.2F), 1.0 / 6) &&
         node.attributes.get_float("beta", 0.5F) == 0.5F &&
         replace_gated(rewriter, node.input(0), node.output(0), 1,
                       {.op_type = "HardSwish", .opset = 14});
}

}  // namespace

void fuse_activations(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    if (node.removed || !is_float_tensor(graph, node.input(0))) continue;
    if (node.is("Erf")) fuse_at_erf(rewriter, node);
    if (node.is("Tanh")) fuse_at_tanh(rewriter, node);
    if (node.is("Sigmoid")) fuse_at_sigmoid(rewriter, node);
    if (node.is("HardSigmoid")) fuse_at_hard_sigmoid(rewriter, node);
  }
}

}  // namespace sard
