#include "ops/convolution/transposed_shapes.h"

#include "ops/common/image_layout.h"

namespace sard::ops {

TransposedShapes::TransposedShapes(const Attributes& attributes)
    : window_(attributes),
      groups_(attributes.get_int("group", 1)),
      output_padding_(attributes.get_ints("output_padding")),
      output_shape_(attributes.get_ints("output_shape")) {
  SARD_REQUIRE(groups_ >= 1, "attribute 'group' is {}, but must be at least 1", groups_);
  SARD_REQUIRE(std::ranges::all_of(output_padding_, [](int64_t pad) { return pad >= 0; }),
               "attribute 'output_padding' is {}, but must not be negative", output_padding_);
}

Dims TransposedShapes::output_dims(ShapeContext& context, bool channels_last) const {
  const Dims x = image_dims(context.shape(0), channels_last);
  const Dims w = context.shape(1, x.rank(), "for this input, W");
  const int rank = x.rank() - 2;
  window_.check(rank, w.from(2));
  SARD_REQUIRE(output_padding_.empty() || output_padding_.rank() == rank,
               "attribute 'output_padding' is {}, but there are {} spatial axes", output_padding_,
               rank);
  SARD_REQUIRE(
      output_shape_.empty() || output_shape_.rank() == rank || output_shape_.rank() == x.rank(),
      "attribute 'output_shape' is {}, but there are {} spatial axes", output_shape_, rank);
  const Dim inputs = unify(x[1], w[0], "the input's channels and those that the weights take");
  SARD_REQUIRE(!inputs.known() || inputs.value() % groups_ == 0,
               "{} input channels do not divide into {} groups", inputs, groups_);
  Dims y = {x[0], w[1] * groups_};
  if (context.has_shape(2))
    unify(context.shape(2, 1, "B")[0], y[1], "the bias's length and the output channels");
  for (int axis = 0; axis < rank; ++axis) {
    const bool known = x[axis + 2].known() && w[axis + 2].known();
    y.push_back(known ? Dim(resolve(axis, rank, x[axis + 2].value(), w[axis + 2].value()).input)
                      : Dim());
  }
  return y;
}

kernels::Window TransposedShapes::window(const Shape& x, const Shape& w) const {
  kernels::Window axes;
  for (int axis = 0; axis < x.rank() - 2; ++axis)
    axes.push_back(resolve(axis, x.rank() - 2, x[axis + 2], w[axis + 2]));
  return axes;
}

kernels::WindowAxis TransposedShapes::resolve(int axis, int rank, int64_t size,
                                              int64_t kernel) const {
  using AutoPad = WindowAttributes::AutoPad;
  kernels::WindowAxis along = window_.explicit_axis(axis, rank, kernel);
  along.output = size;
  const int64_t full = checked_add(
      checked_mul(size - 1, along.stride),
      checked_add(window_extent(along), output_padding_.empty() ? 0 : output_padding_[axis]));
  const bool upper = window_.auto_pad() == AutoPad::kSameUpper;
  if (output_shape_.empty() && !upper && window_.auto_pad() != AutoPad::kSameLower) {
    along.input = checked_sub(full, checked_add(along.pad_begin, along.pad_end));
  } else {
    along.input = output_shape_.empty() ? checked_mul(size, along.stride)
                                        : output_shape_[output_shape_.rank() - rank + axis];
    const int64_t total = std::max<int64_t>(0, checked_sub(full, along.input));
    along.pad_begin = upper ? total / 2 : total - total / 2;
  }
  SARD_REQUIRE(along.input >= 0, "spatial axis {} of the output would have size {}", axis,
               along.input);
  return along;
}

}  // namespace sard::ops
