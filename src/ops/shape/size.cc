#include "registry/operator.h"

namespace sard::ops::size_op {

class Size final : public Operator {
 public:
  void infer(ShapeContext& context) const override { context.set_shape(0, {}); }

  void run(RunContext& context) const override {
    *context.output(0).data<int64_t>() = context.input(0).size();
  }
};

SARD_OPERATORS({.name = "Size",
                .signature = "data:T -> size:int64",
                .types = {{{"T", kAllTypes}}},
                .traits = kReadsShapesOnly,
                .create = make<Size>})

}  // namespace sard::ops::size_op
