#include "registry/operator.h"

namespace sard::ops::sign_op {

class Sign final : public Operator {
 public:
  void infer(ShapeContext& context) const override { context.set_shape(0, context.shape(0)); }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    dispatch<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
             uint64_t>(input.type(), [&]<class T>() {
      std::ranges::transform(input.elements<T>(), context.output(0).data<T>(), [](T x) {
        return x > 0 ? T{1} : x < T{0} ? static_cast<T>(-1) : x;
      });
    });
  }
};

SARD_OPERATORS({.name = "Sign",
                .since = 9,
                .signature = "input:T -> output:T",
                .types = {{{"T", kNumberTypes}}},
                .traits = kInPlace | kWidensHalves,
                .create = make<Sign>})

}  // namespace sard::ops::sign_op
