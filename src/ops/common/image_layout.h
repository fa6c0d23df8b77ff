// The two orders of an image batch's axes: ONNX's [N, C, spatial...], and channels last.
#pragma once

#include "tensor/dims.h"

namespace sard::ops {

template <class T>
AxisList<T> to_channels_last(AxisList<T> axes) {
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

template <class T>
AxisList<T> to_channels_first(AxisList<T> axes) {
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return axes;
}

// Checks that there is a spatial axis, and gives the axes in ONNX's order.
inline Dims image_dims(const Dims& dims, bool channels_last) {
  SARD_REQUIRE(dims.rank() >= 3, "X must have shape [batch, channels, spatial...], but has {}",
               dims);
  return channels_last ? to_channels_first(dims) : dims;
}

}  // namespace sard::ops
