// The attributes and the shape rule of a transposed convolution.
#pragma once

#include "ops/common/window.h"
#include "registry/operator.h"

namespace sard::ops {

class TransposedShapes {
 public:
  explicit TransposedShapes(const Attributes& attributes);

  int64_t groups() const { return groups_; }

  // For the inputs X, W and B. The result is channels-first, whichever X is.
  Dims output_dims(ShapeContext& context, bool channels_last) const;

  // Of the convolution that this is the transpose of: its input is our output. `x` is
  // channels-first.
  kernels::Window window(const Shape& x, const Shape& w) const;

 private:
  kernels::WindowAxis resolve(int axis, int rank, int64_t size, int64_t kernel) const;

  WindowAttributes window_;
  int64_t groups_;
  Shape output_padding_;
  Shape output_shape_;
};

}  // namespace sard::ops
