#include "ops/common/strided_copy.h"

namespace sard::ops::expand_op {

class Expand final : public StridedCopyOperator {
 public:
  void infer(ShapeContext& context) const override {
    const Dims target = context.dims(1);
    for (const Dim dim : target) {
      SARD_REQUIRE(!dim.known() || dim.value() >= 0, "shape {} has a negative dimension", target);
    }
    context.set_shape(0, broadcast(context.shape(0), target));
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& input = context.input(0);
    const Shape& sizes = context.output(0).shape();
    Shape strides = Shape::filled(sizes.rank(), 0);
    int64_t stride = 1;
    for (int axis = input.rank() - 1; axis >= 0; --axis) {
      if (input.dim(axis) > 1) strides[axis + sizes.rank() - input.rank()] = stride;
      stride *= input.dim(axis);
    }
    context.state<StridedCopy>().plan(input.type(), sizes, strides);
  }
};

SARD_OPERATORS({.name = "Expand",
                .since = 8,
                .signature = "input:T, shape:int64 -> output:T",
                .types = {{{"T", kAllTypes}}},
                .shape_inputs = inputs_at(1),
                .create = make<Expand>})

}  // namespace sard::ops::expand_op
