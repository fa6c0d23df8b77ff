#include "ops/common/integer_list.h"
#include "ops/movement/padding.h"
#include "registry/operator.h"

namespace sard::ops::center_crop_pad_op {

class CenterCropPad final : public Operator {
 public:
  explicit CenterCropPad(const NodeInfo& node) : axes_(node.attributes.get_ints("axes")) {}

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    const Shape axes = axes_.empty() ? all_axes(shape.rank()) : distinct_axes(axes_, shape.rank());
    const Dims window = known_dims(context, 1).value_or(Dims::filled(axes.rank(), Dim()));
    SARD_REQUIRE(window.rank() == axes.rank(), "shape has {} entries for {} axes", window.rank(),
                 axes.rank());
    for (int index = 0; index < axes.rank(); ++index) {
      SARD_REQUIRE(!window[index].known() || window[index].value() >= 0,
                   "shape {} has a negative dimension", window);
      shape[axes[index]] = window[index];
    }
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    const Shape& input = context.input(0).shape();
    const Shape& output = context.output(0).shape();
    Shape before = input;
    for (int axis = 0; axis < input.rank(); ++axis) before[axis] = (output[axis] - input[axis]) / 2;
    context.state<Padding>().plan(input, output, before, PadMode::kConstant);
  }

  void run(RunContext& context) const override {
    context.state<Padding>().run(context.input(0), nullptr, context.output(0), context.threads());
  }

 private:
  Ints axes_;
};

SARD_OPERATORS({.name = "CenterCropPad",
                .since = 18,
                .signature = "input_data:T, shape:Tind -> output_data:T",
                .types = {{{"T", kAllTypes}, {"Tind", kIndexTypes}}},
                .attributes = "axes:ints",
                .shape_inputs = inputs_at(1),
                .create = make<CenterCropPad>})

}  // namespace sard::ops::center_crop_pad_op
