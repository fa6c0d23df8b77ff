#include <algorithm>

#include "ops/common/element_width.h"
#include "ops/common/integer_list.h"
#include "ops/common/window.h"
#include "ops/indexing/indices.h"
#include "registry/operator.h"

namespace sard::ops::max_unpool_op {

class MaxUnpool final : public Operator {
 public:
  explicit MaxUnpool(const NodeInfo& node) : window_(node.attributes) {}

  void infer(ShapeContext& context) const override {
    const Dims input = context.shape(0);
    const Dims output = context.has_input(2) ? given_shape(context, input) : usual_shape(input);
    for (const Dim dim : output) {
      SARD_REQUIRE(!dim.known() || dim.value() >= 0, "the output's shape, {}, is negative", output);
    }
    context.set_shape(0, output);
    SARD_REQUIRE(may_be_equal(input, context.shape(1)), "I must have X's shape, {}, but has {}",
                 input, context.shape(1));
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    const int64_t size = output.size();
    dispatch_width(input.type(), [&]<class T>() {
      T* const to = output.data<T>();
      std::fill_n(to, size, T{});
      const T* from = input.data<T>();
      for (const int64_t index : context.input(1).elements<int64_t>()) {
        if (index < 0 || index >= size) fail_index(index, size);
        to[index] = *from++;
      }
    });
  }

 private:
  static Dims given_shape(const ShapeContext& context, const Dims& input) {
    const Dims output = known_dims(context, 2).value_or(Dims::filled(input.rank(), Dim()));
    SARD_REQUIRE(output.rank() == input.rank(), "output_shape has {} entries, but X has rank {}",
                 output.rank(), input.rank());
    return output;
  }

  Dims usual_shape(Dims shape) const {
    const Shape& kernel = window_.kernel_shape();
    window_.check(std::max(shape.rank() - 2, 0), to_dims(kernel));
    for (int index = 0; index < kernel.rank(); ++index) {
      const kernels::WindowAxis axis = window_.explicit_axis(index, kernel.rank(), kernel[index]);
      Dim& length = shape[index + 2];
      length = (length - 1) * axis.stride + axis.kernel - axis.pad_begin - axis.pad_end;
    }
    return shape;
  }

  WindowAttributes window_;
};

SARD_OPERATORS({.name = "MaxUnpool",
                .since = 9,
                .signature = "X:T1, I:int64, output_shape?:int64 -> output:T1",
                .types = {{{"T1", kFloatTypes}}},
                .attributes = "kernel_shape:ints, pads:ints, strides:ints",
                .shape_inputs = inputs_at(2),
                .create = make<MaxUnpool>})

}  // namespace sard::ops::max_unpool_op
