#include "ops/common/binary_operator.h"

namespace sard::ops {

BinaryOperator::BinaryOperator(const NodeInfo& node, kernels::BlockLoop loop) : loop_(loop) {
  if (node.attributes.get_flag("broadcast") && node.attributes.has("axis")) {
    axis_ = node.attributes.get_int("axis");
  }
}

int BinaryOperator::trailing_axes(int left_rank, int right_rank) const {
  if (!axis_ || right_rank == 0) return 0;
  const int count = left_rank - normalize_axis(*axis_, left_rank) - right_rank;
  SARD_REQUIRE(count >= 0, "an operand of rank {} does not fit at axis {} of one of rank {}",
               right_rank, *axis_, left_rank);
  return count;
}

void BinaryOperator::infer(ShapeContext& context) const {
  const Dims left = context.shape(0);
  Dims right = context.shape(1);
  for (int count = trailing_axes(left.rank(), right.rank()); count > 0; --count) right.push_back(1);
  context.set_shape(0, broadcast(left, right));
}

Shape BinaryOperator::right_shape(const PrepareContext& context) const {
  Shape shape = context.input(1).shape();
  shape.append(Shape::filled(trailing_axes(context.input(0).rank(), shape.rank()), 1));
  return shape;
}

void BinaryOperator::prepare(PrepareContext& context) const {
  context.state<BroadcastPlan>().prepare(
      context.output(0), {context.input(0), {right_shape(context), context.input(1).type()}});
}

void BinaryOperator::run(RunContext& context) const {
  context.state<BroadcastPlan>().run(loop_, {context.input(0).bytes(), context.input(1).bytes()},
                                     context.output(0).bytes(), context.threads());
}

}  // namespace sard::ops
