#include "registry/operator.h"

namespace sard::ops::identity_op {

class Identity final : public Operator {
 public:
  void infer(ShapeContext& context) const override {
    context.set_type(0, context.type(0));
    if (context.type(0).is_tensor()) context.set_shape(0, context.shape(0));
  }

  // Only for containers: the executor shares a tensor's elements itself.
  void run(RunContext& context) const override { context.set_output(0, context.input_value(0)); }
};

SARD_OPERATORS({.name = "Identity",
                .signature = "input:any -> output:any",
                .traits = kView,
                .create = make<Identity>})

}  // namespace sard::ops::identity_op
