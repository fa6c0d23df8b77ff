// Operators that are defined in terms of others. The analysis replaces each such node by its
// formula at load, so it needs no shape rule or kernel, and the passes fuse it as they do a plain
// graph.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "registry/operator.h"

namespace sard::ops {

// Collects the nodes that stand for one node. Only that node's inputs have a known type and shape.
class Formula {
 public:
  static constexpr int kOpset = 24;  // of the standard operators that `apply` adds

  Formula(Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  const Attributes& attributes() const { return node_.attributes; }
  // Those of the attributes that are present, to be handed on.
  Attributes attributes(std::initializer_list<std::string_view> names) const;
  ValueId input(size_t index) const { return node_.input(index); }  // may be kAbsent
  bool has_input(size_t index) const { return input(index) != kAbsent; }
  bool has_output(size_t index) const { return node_.output(index) != kAbsent; }
  const ValueInfo& info(size_t index) const { return graph_.value(input(index)).info; }

  // Adds a node, and returns its `count` new outputs.
  std::vector<ValueId> apply(Node node, size_t count);
  ValueId apply(std::string op_type, std::vector<ValueId> inputs, Attributes attributes = {});
  // Hands `value` on if `term` is absent.
  ValueId plus(ValueId value, ValueId term);
  // In `count` equal parts.
  std::vector<ValueId> split(ValueId value, int64_t axis, size_t count);

  ValueId constant(Tensor tensor) { return graph_.add_constant(std::move(tensor)); }
  ValueId integers(const Ints& values) { return constant(Tensor::vector<int64_t>(values)); }
  ValueId number(float value);  // a scalar of the first input's type

  // `value` is one that `apply` made, and stands for no other output. Ignores an absent output.
  void set_output(size_t index, ValueId value);

  // Puts the nodes in the place of the original, which has this id, and returns them in order.
  std::vector<NodeId> replace(NodeId id);

 private:
  Graph& graph_;
  const Node& node_;
  std::vector<Node> nodes_;
  std::vector<std::pair<ValueId, ValueId>> outputs_;  // a new value, and the one it stands for
};

class FormulaOperator final : public Operator {
 public:
  using Definition = void (*)(Formula& formula);

  explicit FormulaOperator(Definition definition) : define(definition) {}

  void infer(ShapeContext& context) const override;
  void run(RunContext& context) const override;

  const Definition define;
};

// For the `create` of a definition.
template <FormulaOperator::Definition kDefinition>
std::unique_ptr<Operator> make_formula(const NodeInfo& /*node*/) {
  return std::make_unique<FormulaOperator>(kDefinition);
}

// A definition of com.microsoft whose formula is computed in float if its tensors of type T are
// narrower.
template <FormulaOperator::Definition kDefinition>
constexpr OperatorDef float_formula(std::string_view name, std::string_view signature,
                                    std::string_view attributes = {}) {
  return {.name = name,
          .domain = kMicrosoftDomain,
          .signature = signature,
          .types = {{{"T", kFloatTypes}}},
          .attributes = attributes,
          .traits = kWidensHalves,
          .create = make_formula<kDefinition>};
}

}  // namespace sard::ops
