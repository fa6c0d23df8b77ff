#include "ops/control/bodies.h"

namespace sard::ops::if_op {

class If final : public Operator {
 public:
  explicit If(const NodeInfo& node)
      : then_(node.subgraph("then_branch")), else_(node.subgraph("else_branch")) {}

  void infer(ShapeContext& context) const override {
    const std::vector<ValueInfo> if_true = context.infer_subgraph(then_, {});
    const std::vector<ValueInfo> if_false = context.infer_subgraph(else_, {});
    SARD_REQUIRE(if_true.size() == if_false.size() && if_true.size() >= context.output_count(),
                 "it has {} outputs, but its branches have {} and {}", context.output_count(),
                 if_true.size(), if_false.size());
    for (size_t index = 0; index < context.output_count(); ++index) {
      set_info(context, index,
               {common_type(if_true[index].type, if_false[index].type, index),
                common_shape(if_true[index].shape, if_false[index].shape)});
    }
    // With a constant condition, the taken branch's shapes can settle the conditions that follow.
    const Tensor& condition = context.value(0);
    if (condition.size() != 1) return;
    const std::vector<ValueInfo>& taken = *condition.data<bool>() ? if_true : if_false;
    for (size_t index = 0; index < context.output_count(); ++index) {
      const bool optional = if_true[index].type.optional || if_false[index].type.optional;
      if (!optional) set_info(context, index, taken[index]);
    }
  }

  void run(RunContext& context) const override {
    const bool condition = to_integer(context.input(0), "the condition") != 0;
    std::vector<Value> results(context.output_count());
    context.subgraph(condition ? then_ : else_).run({}, results);
    for (size_t index = 0; index < results.size(); ++index) {
      context.set_output(index, results[index]);
    }
  }

 private:
  static Type common_type(Type left, Type right, size_t output) {
    left.optional = right.optional = left.optional || right.optional;
    SARD_REQUIRE(left == right, "output {} is {} in one branch and {} in the other", output, left,
                 right);
    return left;
  }

  size_t then_;
  size_t else_;
};

SARD_OPERATORS({.name = "If",
                .signature = "cond:bool -> outputs...:any",
                .attributes = "then_branch:graph, else_branch:graph",
                .traits = kDynamicOutputs,
                .create = make<If>})

}  // namespace sard::ops::if_op
