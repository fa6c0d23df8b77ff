#include "registry/operator.h"

namespace sard::ops::optional_get_element_op {

class OptionalGetElement final : public Operator {
 public:
  void infer(ShapeContext& context) const override {
    Type type = context.type(0);
    type.optional = false;
    context.set_type(0, type);
    if (context.type(0).is_tensor()) context.set_shape(0, context.shape(0));
  }

  void run(RunContext& context) const override {
    SARD_REQUIRE(!context.input_value(0).is_none(),
                 "the optional is empty; test it with OptionalHasElement first");
    context.set_output(0, context.input_value(0));
  }
};

SARD_OPERATORS({.name = "OptionalGetElement",
                .since = 15,
                .signature = "input:any -> output:any",
                .traits = kDynamicOutputs,
                .create = make<OptionalGetElement>})

}  // namespace sard::ops::optional_get_element_op
