#include "passes/passes.h"

#include <cmath>
#include <numbers>
#include <unordered_map>

#include "tensor/convert.h"

namespace sard {
namespace {

// The values of a graph that are constants of one element. Nothing has been folded yet, so these
// include the outputs of Constant nodes, their casts, and what a subgraph captures of them.
using KnownNumbers = std::unordered_map<ValueId, double>;

std::optional<double> sole_number(const Tensor& tensor) {
  if (tensor.size() != 1 || !(kFloatTypes | kIndexTypes).contains(tensor.type()))
    return std::nullopt;
  return to_double(tensor, "the constant");
}

std::optional<double> number_in(const Attribute& attribute) {
  if (const auto* tensor = std::get_if<Tensor>(&attribute)) return sole_number(*tensor);
  if (const auto* real = std::get_if<float>(&attribute)) return *real;
  if (const auto* integer = std::get_if<int64_t>(&attribute)) return static_cast<double>(*integer);
  return std::nullopt;
}

// Finds `Where(x < 0, Where(y > 0, angle + pi, angle - pi), angle)`, with `angle = Atan(y / x)`.
class Atan2Resolver {
 public:
  Atan2Resolver(Graph& graph, KnownNumbers captured)
      : graph_(graph), numbers_(std::move(captured)) {}

  void run() {
    for (const NodeId id : graph_.sorted_nodes()) {
      Node& node = graph_.node(id);
      note_number(node);
      for (size_t index = 0; index < node.subgraphs.size(); ++index)
        Atan2Resolver(*node.subgraphs[index].graph, captured_numbers(node, index)).run();
      if (const std::optional<Match> found = match(node)) replace(node, *found);
    }
  }

 private:
  struct Match {
    ValueId y;
    ValueId x;
    ValueId slope;
    ValueId zero;
    ValueId pi;
  };

  std::optional<double> number(ValueId id) const {
    if (const Tensor* constant = graph_.constant(id)) return sole_number(*constant);
    const auto found = numbers_.find(id);
    return found != numbers_.end() ? std::optional(found->second) : std::nullopt;
  }

  void note_number(const Node& node) {
    std::optional<double> value;
    if (node.is("Constant") && node.attributes.entries().size() == 1)
      value = number_in(node.attributes.entries().begin()->second);
    if (node.is("Cast") || node.is("CastLike") || node.is("Identity"))
      value = number(node.input(0));
    if (value && node.output(0) != kAbsent) numbers_[node.output(0)] = *value;
  }

  KnownNumbers captured_numbers(const Node& node, size_t index) const {
    const Subgraph& subgraph = node.subgraphs[index];
    const auto captures = std::span(subgraph.graph->inputs()).last(subgraph.capture_count);
    KnownNumbers captured;
    for (size_t at = 0; at < captures.size(); ++at) {
      if (const auto value = number(node.inputs[node.first_capture(index) + at]))
        captured[captures[at]] = *value;
    }
    return captured;
  }

  // To the precision of the narrowest float, bfloat16.
  bool is_pi(ValueId id) const {
    const double value = number(id).value_or(0);
    return value == 3.140625 || std::abs(value - std::numbers::pi) < 1e-6;
  }

  // Whether the value is `op(operand, constant)`, where the constant is 0 or pi.
  bool compares_with_zero(ValueId id, std::string_view op, ValueId operand) const {
    const Node* node = producer_of(graph_, id, op);
    return node != nullptr && node->input(0) == operand && number(node->input(1)) == 0.0;
  }

  bool shifts_by_pi(ValueId id, std::string_view op, ValueId operand) const {
    const Node* node = producer_of(graph_, id, op);
    return node != nullptr && node->input(0) == operand && is_pi(node->input(1));
  }

  std::optional<Match> match(const Node& outer) const {
    if (!outer.is("Where") || outer.inputs.size() != 3 || outer.outputs.size() != 1 ||
        outer.output(0) == kAbsent)
      return std::nullopt;
    const ValueId angle = outer.input(2);
    const Node* inner = producer_of(graph_, outer.input(1), "Where");
    const Node* atan = producer_of(graph_, angle, "Atan");
    const Node* slope = atan != nullptr ? producer_of(graph_, atan->input(0), "Div") : nullptr;
    if (inner == nullptr || slope == nullptr) return std::nullopt;
    const ValueId y = slope->input(0);
    const ValueId x = slope->input(1);
    if (!compares_with_zero(outer.input(0), "Less", x) ||
        !compares_with_zero(inner->input(0), "Greater", y) ||
        !shifts_by_pi(inner->input(1), "Add", angle) ||
        !shifts_by_pi(inner->input(2), "Sub", angle))
      return std::nullopt;
    return Match{y, x, atan->input(0), producer_of(graph_, outer.input(0), "Less")->input(1),
                 producer_of(graph_, inner->input(1), "Add")->input(1)};
  }

  void replace(const Node& outer, const Match& found) {
    const auto make_node = [&](std::string op, std::vector<ValueId> inputs) {
      return Node{.op_type = std::move(op),
                  .opset = outer.opset,
                  .name = outer.name,
                  .inputs = std::move(inputs)};
    };
    const auto apply = [&](std::string op, std::vector<ValueId> inputs) {
      return Rewriter(graph_, nullptr).emit(make_node(std::move(op), std::move(inputs)));
    };
    // The reciprocal makes -0 count as negative.
    const auto has_sign_bit = [&](ValueId value) {
      return apply("Less", {apply("Add", {value, apply("Reciprocal", {value})}), found.zero});
    };
    // This is 0 for 0 / 0, and 1 or -1 for two infinities. It keeps an operand's NaN.
    const ValueId signs = apply("Mul", {apply("Sign", {found.y}), apply("Sign", {found.x})});
    const ValueId undefined = apply("IsNaN", {found.slope});
    const ValueId angle = apply("Atan", {apply("Where", {undefined, signs, found.slope})});
    const ValueId is_below = has_sign_bit(found.y);
    const ValueId below = apply("Sub", {angle, found.pi});
    const ValueId above = apply("Add", {angle, found.pi});
    const ValueId turned = apply("Where", {is_below, below, above});
    Rewriter(graph_, nullptr)
        .replace(outer.output(0), make_node("Where", {has_sign_bit(found.x), turned, angle}));
  }

  Graph& graph_;
  KnownNumbers numbers_;
};

}  // namespace

void resolve_atan2(Graph& graph) { Atan2Resolver(graph, {}).run(); }

}  // namespace sard
