#include "registry/operator.h"

namespace sard::ops::optional_has_element_op {

class OptionalHasElement final : public Operator {
 public:
  void infer(ShapeContext& context) const override { context.set_shape(0, {}); }

  void run(RunContext& context) const override {
    context.set_output(0,
                       Tensor::scalar(context.has_input(0) && !context.input_value(0).is_none()));
  }
};

SARD_OPERATORS({.name = "OptionalHasElement",
                .since = 15,
                .signature = "input?:any -> output:bool",
                .traits = kDynamicOutputs,
                .create = make<OptionalHasElement>})

}  // namespace sard::ops::optional_has_element_op
