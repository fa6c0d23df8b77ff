#include <array>

#include "ops/common/integer_list.h"
#include "ops/common/strided_copy.h"

namespace sard::ops::tile_op {

// Opset 1 repeats along one axis.
Dims single_axis_repeats(const ShapeContext& context, int rank) {
  const std::optional<IntegerList> tiles = known_list(context, 1);
  const std::optional<IntegerList> axis = known_list(context, 2);
  if (!tiles || !axis) return Dims::filled(rank, Dim());
  SARD_REQUIRE(tiles->size() == 1 && axis->size() == 1,
               "tiles and axis must have one element each, but have {} and {}", tiles->size(),
               axis->size());
  Dims repeats = Dims::filled(rank, 1);
  repeats[normalize_axis((*axis)[0], rank)] = (*tiles)[0];
  return repeats;
}

class Tile final : public StridedCopyOperator {
 public:
  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    const Dims repeats = context.has_input(2)
                             ? single_axis_repeats(context, shape.rank())
                             : known_dims(context, 1).value_or(Dims::filled(shape.rank(), Dim()));
    SARD_REQUIRE(repeats.rank() == shape.rank(),
                 "repeats has {} entries, but the input has rank {}", repeats.rank(), shape.rank());
    for (int axis = 0; axis < shape.rank(); ++axis) {
      SARD_REQUIRE(!repeats[axis].known() || repeats[axis].value() >= 0,
                   "repeats {} has a negative entry", repeats);
      shape[axis] = shape[axis] * repeats[axis];
    }
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& input = context.input(0);
    const Shape input_strides = contiguous_strides(input.shape());
    std::array<int64_t, StridedCopy::kMaxAxes> sizes = {};
    std::array<int64_t, StridedCopy::kMaxAxes> strides = {};
    size_t count = 0;
    for (int axis = 0; axis < input.rank(); ++axis) {
      sizes[count++] = context.output(0).dim(axis) / input.dim(axis);
      strides[count] = input_strides[axis];
      sizes[count++] = input.dim(axis);
    }
    context.state<StridedCopy>().plan(input.type(), std::span(sizes).first(count), strides);
  }
};

SARD_OPERATORS({.name = "Tile",
                .signature = "input:T, tiles:T, axis:T -> output:T",
                .types = {{{"T", kFloatTypes}}},
                .shape_inputs = inputs_at(1, 2),
                .traits = kWidensHalves,
                .create = make<Tile>},
               {.name = "Tile",
                .since = 6,
                .signature = "input:T, repeats:int64 -> output:T",
                .types = {{{"T", kAllTypes}}},
                .shape_inputs = inputs_at(1),
                .create = make<Tile>})

}  // namespace sard::ops::tile_op
