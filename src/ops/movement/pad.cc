#include "ops/movement/movement_attributes.h"
#include "registry/operator.h"

namespace sard::ops::pad_op {

using enum PadAttributes::Input;

class Pad final : public Operator {
 public:
  explicit Pad(const NodeInfo& node) : attributes_(node) {}

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(kData);
    if (context.has_input(kValue) && context.has_shape(kValue)) {
      const Dim size = product(context.shape(kValue));
      SARD_REQUIRE(size.may_be(1) || size.is(0),
                   "constant_value must be a scalar, but has shape {}", context.shape(kValue));
    }
    const std::optional<IntegerList> listed = known_list(context, kAxes);
    if (!listed) return context.set_shape(0, Dims::filled(shape.rank(), Dim()));
    const Shape axes = PadAttributes::padded_axes(context.has_input(kAxes), *listed, shape.rank());
    const std::optional<IntegerList> pads = known_list(context, kPads, attributes_.pads);
    SARD_REQUIRE(!pads || pads->size() == int64_t{2} * axes.rank(),
                 "pads must have 2 entries for each of {} axes, but has {}", axes.rank(),
                 pads->size());
    for (int index = 0; index < axes.rank(); ++index) {
      Dim& length = shape[axes[index]];
      length = pads ? length + checked_add((*pads)[index], (*pads)[index + axes.rank()]) : Dim();
      SARD_REQUIRE(!length.known() || length.value() >= 0,
                   "pads leave axis {} with a negative length, {}", axes[index], length);
    }
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    context.state<Padding>().plan(context.input(kData).shape(), context.output(0).shape(),
                                  attributes_.before(context), attributes_.mode);
  }

  void run(RunContext& context) const override {
    const Tensor& value = context.has_input(kValue) ? context.input(kValue) : attributes_.value;
    context.state<Padding>().run(context.input(kData), value.size() > 0 ? value.bytes() : nullptr,
                                 context.output(0), context.threads());
  }

 private:
  PadAttributes attributes_;
};

SARD_OPERATORS({.name = "Pad",
                .signature = "data:T -> output:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "mode:string, paddings:ints, pads:ints, value:float",
                .traits = kWidensHalves,
                .create = make<Pad>},
               {.name = "Pad",
                .since = 11,
                .signature = "data:T, pads:int64, constant_value?:T, axes?:Tind -> output:T",
                .types = {{{"T", kAllTypes}, {"Tind", kIndexTypes}}},
                .attributes = "mode:string",
                .shape_inputs = inputs_at(kPads, kAxes),
                .create = make<Pad>})

}  // namespace sard::ops::pad_op
