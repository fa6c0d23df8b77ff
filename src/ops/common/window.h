// The attributes that convolutions and pools share, and the sizes that follow from them.
#pragma once

#include "ir/attributes.h"
#include "kernels/conv/window.h"

namespace sard::ops {

// kernel_shape, strides, dilations, pads, auto_pad and ceil_mode. Below, `input` and `kernel` are
// the spatial axes alone.
class WindowAttributes {
 public:
  enum class AutoPad { kNotSet, kValid, kSameUpper, kSameLower };

  explicit WindowAttributes(const Attributes& attributes);

  const Shape& kernel_shape() const { return kernel_shape_; }  // empty if not given
  AutoPad auto_pad() const { return auto_pad_; }

  // Checks the attributes against the rank and the kernel, and gives the output's spatial axes.
  Dims output_dims(const Dims& input, const Dims& kernel) const;

  // The geometry for shapes that output_dims has accepted.
  kernels::Window resolve(const Shape& input, const Shape& kernel) const;

  // The same at load, if a channels-first input's lengths are known and suit the kernel.
  std::optional<kernels::Window> foresee(const std::optional<Dims>& input,
                                         const Shape& kernel) const;

  // Kernel, stride and dilation for weights of this shape. Nothing if they do not suit the
  // attributes, which the shape rule reports if the node is ever reached.
  std::optional<kernels::Window> of_filter(const Shape& w) const;

  // For operators with sizes of their own: the checks alone, and one axis as the attributes give
  // it.
  void check(int rank, const Dims& kernel) const;
  kernels::WindowAxis explicit_axis(int axis, int rank, int64_t kernel) const;

 private:
  kernels::WindowAxis resolve_axis(int axis, int rank, int64_t input, int64_t kernel) const;

  Shape kernel_shape_;
  Ints strides_;
  Ints dilations_;
  Ints pads_;
  AutoPad auto_pad_;
  bool ceil_mode_;
};

// The input positions from a window's first tap to its last.
int64_t window_extent(const kernels::WindowAxis& axis);

}  // namespace sard::ops
