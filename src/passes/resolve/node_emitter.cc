#include "passes/resolve/node_emitter.h"

#include <algorithm>

#include "ir/limits.h"

namespace sard {
namespace {

constexpr int kFirstOpsetWithAllowZero = 14;

}  // namespace

NodeEmitter::NodeEmitter(Graph& graph, PassContext& context, int preferred_opset, int64_t& count)
    : rewriter_(graph, &context),
      graph_(graph),
      opset_(std::max(preferred_opset, kFirstOpsetWithAllowZero)),
      count_(count) {}

void NodeEmitter::add(Node node) {
  SARD_REQUIRE(++count_ <= kMaxInlinedNodes, ErrorCode::kUnsupported,
               "the expansion exceeds the limit of {} nodes", kMaxInlinedNodes);
  rewriter_.add(std::move(node));
}

ValueId NodeEmitter::apply(Node node) {
  const ValueId output = graph_.add_value();
  node.outputs = {output};
  add(std::move(node));
  return output;
}

ValueId NodeEmitter::apply(std::string op_type, std::vector<ValueId> inputs,
                           Attributes attributes) {
  return apply({.op_type = std::move(op_type),
                .opset = opset_,
                .attributes = std::move(attributes),
                .inputs = std::move(inputs)});
}

ValueId NodeEmitter::integers(const Ints& values) {
  return graph_.add_constant(Tensor::vector<int64_t>(values));
}

ValueId NodeEmitter::cast_like(ValueId value, ValueId like) {
  return apply("Cast", {value}, {{"to", static_cast<int64_t>(info(like).type.element)}});
}

ValueId NodeEmitter::number_like(double number, ValueId like) {
  return cast_like(graph_.add_constant(Tensor::scalar(number)), like);
}

ValueId NodeEmitter::filled_like(double number, ValueId like) {
  return apply("Expand", {number_like(number, like), shape(like)});
}

ValueId NodeEmitter::reshape_like(ValueId value, ValueId like) {
  return apply("Reshape", {value, shape(like)}, {{"allowzero", int64_t{1}}});
}

ValueId NodeEmitter::sum_like(ValueId value, ValueId like) {
  const std::optional<Dims>& from = info(value).shape;
  const std::optional<Dims>& to = info(like).shape;
  if (from && to && provably_equal(*from, *to)) return value;
  // Worked out from the shapes by operators, which fold as far as the shapes are known.
  const ValueId one = integers({1});
  const ValueId added_axes = apply("Sub", {shape(shape(value)), shape(shape(like))});
  const ValueId aligned =
      apply("Concat", {apply("Expand", {one, added_axes}), shape(like)}, {{"axis", int64_t{0}}});
  const ValueId axes =
      apply("Squeeze", {apply("NonZero", {apply("Equal", {aligned, one})}), integers({0})});
  return reshape_like(apply("ReduceSum", {value, axes}, {{"noop_with_empty_axes", int64_t{1}}}),
                      like);
}

}  // namespace sard
