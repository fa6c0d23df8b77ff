#include "ops/common/integer_list.h"
#include "registry/operator.h"

namespace sard::ops::squeeze_op {

class Squeeze final : public ViewOperator {
 public:
  explicit Squeeze(const NodeInfo& node) : axes_(node.attributes.get_ints("axes")) {}

  void infer(ShapeContext& context) const override {
    const Dims input = context.shape(0);
    const std::optional<IntegerList> axes = known_list(context, 1, axes_);
    if (!axes) {
      const int count = context.dims(1).rank();
      if (count > 1) return;  // An axis may be listed twice, so the rank is open.
      SARD_REQUIRE(count <= input.rank(), "cannot remove {} axes from shape {}", count, input);
      return context.set_shape(0, count == 0 ? input : Dims::filled(input.rank() - count, Dim()));
    }
    uint32_t listed = 0;
    for (int64_t index = 0; index < axes->size(); ++index) {
      listed |= 1U << normalize_axis((*axes)[index], input.rank());
    }
    const bool squeeze_all = axes->empty() && !context.has_input(1);
    Dims output;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (squeeze_all ? input[axis].value() == 1 : (listed >> axis & 1) != 0) {
        SARD_REQUIRE(input[axis].may_be(1), "axis {} of shape {} must have length 1", axis, input);
      } else {
        output.push_back(input[axis]);
      }
    }
    context.set_shape(0, output);
  }

 private:
  Ints axes_;
};

SARD_OPERATORS({.name = "Squeeze",
                .signature = "data:T -> squeezed:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "axes:ints",
                .traits = kView,
                .create = make<Squeeze>},
               {.name = "Squeeze",
                .since = 13,
                .signature = "data:T, axes?:int64 -> squeezed:T",
                .types = {{{"T", kAllTypes}}},
                .shape_inputs = inputs_at(1),
                .traits = kView,
                .create = make<Squeeze>})

}  // namespace sard::ops::squeeze_op
