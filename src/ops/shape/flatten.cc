#include "registry/operator.h"

namespace sard::ops::flatten_op {

class Flatten final : public ViewOperator {
 public:
  explicit Flatten(const NodeInfo& node) : axis_(node.attributes.get_int("axis", 1)) {}

  void infer(ShapeContext& context) const override {
    if (!context.has_shape(0)) return context.set_shape(0, {Dim(), Dim()});
    const Dims input = context.shape(0);
    const int axis = axis_ == input.rank() ? input.rank() : normalize_axis(axis_, input.rank());
    context.set_shape(0, {product(input, 0, axis), product(input, axis, input.rank())});
  }

 private:
  int64_t axis_;
};

SARD_OPERATORS({.name = "Flatten",
                .signature = "input:T -> output:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "axis:int",
                .traits = kView,
                .create = make<Flatten>})

}  // namespace sard::ops::flatten_op
