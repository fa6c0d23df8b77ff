#include "ops/common/unary_operator.h"

namespace sard::ops {

void UnaryOperatorBase::infer(ShapeContext& context) const {
  context.set_shape(0, context.shape(0));
}

void UnaryOperatorBase::run(RunContext& context) const {
  const Tensor& input = context.input(0);
  void* output = context.output(0).bytes();
  context.threads().for_range(input.size(), kStreamingGrain, [&](int64_t first, int64_t last) {
    loop_(*this, input.bytes(), output, first, last);
  });
}

void UnaryOperatorBase::use_activation(const kernels::Activation& activation) {
  activation_ = activation;
  loop_ = [](const UnaryOperatorBase& self, const void* input, void* output, int64_t first,
             int64_t last) {
    kernels::activate(*self.activation_, static_cast<const float*>(input) + first,
                      static_cast<float*>(output) + first, last - first);
  };
}

}  // namespace sard::ops
