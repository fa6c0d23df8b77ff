#include "ops/contrib/formula.h"

#include <algorithm>

#include "tensor/convert.h"

namespace sard::ops {
namespace {

[[noreturn]] void fail_unexpanded() {
  fail(ErrorCode::kInternal, "the node should have been replaced by its formula at load");
}

}  // namespace

Attributes Formula::attributes(std::initializer_list<std::string_view> names) const {
  Attributes chosen;
  for (const auto& [name, value] : attributes().entries()) {
    if (std::ranges::find(names, name) != names.end()) chosen.set(name, value);
  }
  return chosen;
}

std::vector<ValueId> Formula::apply(Node node, size_t count) {
  node.name = node_.name.empty() ? node_.op_type : node_.name;
  while (!node.inputs.empty() && node.inputs.back() == kAbsent) node.inputs.pop_back();
  while (node.outputs.size() < count) node.outputs.push_back(graph_.add_value());
  return nodes_.emplace_back(std::move(node)).outputs;
}

ValueId Formula::apply(std::string op_type, std::vector<ValueId> inputs, Attributes attributes) {
  return apply({.op_type = std::move(op_type),
                .opset = kOpset,
                .attributes = std::move(attributes),
                .inputs = std::move(inputs)},
               1)[0];
}

ValueId Formula::plus(ValueId value, ValueId term) {
  return term == kAbsent ? value : apply("Add", {value, term});
}

std::vector<ValueId> Formula::split(ValueId value, int64_t axis, size_t count) {
  // Unlike later ones, this version refuses a length that does not divide.
  return apply({.op_type = "Split", .opset = 13, .attributes = {{"axis", axis}}, .inputs = {value}},
               count);
}

ValueId Formula::number(float value) {
  return constant(converted(Tensor::scalar(value), info(0).type.element));
}

void Formula::set_output(size_t index, ValueId value) {
  if (has_output(index)) outputs_.emplace_back(value, node_.output(index));
}

std::vector<NodeId> Formula::replace(NodeId id) {
  graph_.remove_node(id);
  std::vector<NodeId> added;
  added.reserve(nodes_.size());
  for (Node& node : nodes_) {
    for (const auto& [value, original] : outputs_) {
      std::ranges::replace(node.inputs, value, original);
      std::ranges::replace(node.outputs, value, original);
    }
    added.push_back(graph_.add_node(std::move(node)));
  }
  return added;
}

void FormulaOperator::infer(ShapeContext& /*context*/) const { fail_unexpanded(); }

void FormulaOperator::run(RunContext& /*context*/) const { fail_unexpanded(); }

}  // namespace sard::ops
