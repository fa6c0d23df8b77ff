#include "ops/common/binary_operator.h"

namespace sard::ops::prelu_op {

struct Rectify {
  static constexpr kernels::Binary kKernel = kernels::Binary::kLeakyRelu;
  template <class T>
  T operator()(T x, T slope) const {
    return x < T{0} ? wrapping_multiply(x, slope) : x;
  }
};

constexpr TypeSet kTypes = kFloatTypes | kIndexTypes | DType::kUint32 | DType::kUint64;

class PRelu final : public BinaryOperator {
 public:
  explicit PRelu(const NodeInfo& node)
      : BinaryOperator(node, choose_binary_loop<Rectify, kTypes>(node.input_type(0))),
        per_channel_(node.opset < 7) {}

  void infer(ShapeContext& context) const override {
    const Dims shape = context.shape(0);
    context.set_shape(0, shape);
    const Dims slope = context.shape(1);
    if (product(slope).is(1)) return;
    require_broadcastable(lined_up(slope, shape.rank()), shape, "slope");
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& x = context.input(0);
    context.state<BroadcastPlan>().prepare(
        x, {x, {lined_up(context.input(1).shape(), x.rank()), x.type()}});
  }

 private:
  // Before opset 7, a list of slopes has one for each channel.
  template <class List>
  List lined_up(List slope, int rank) const {
    if (per_channel_ && slope.rank() == 1 && rank > 2) slope.append(List::filled(rank - 2, 1));
    return slope;
  }

  bool per_channel_;
};

SARD_OPERATORS({.name = "PRelu",
                .signature = "X:T, slope:T -> Y:T",
                .types = {{{"T", kTypes}}},
                .traits = kInPlace | kBroadcasts | kWidensHalves,
                .create = make<PRelu>})

}  // namespace sard::ops::prelu_op
