#pragma once

#include "tensor/shape.h"

namespace sard {

// Sizes or strides after a transposition, whose axis i is the original's axis `order[i]`.
template <class T>
AxisList<T> permuted(const AxisList<T>& axes, const Shape& order) {
  AxisList<T> result;
  for (const int64_t axis : order) result.push_back(axes[axis]);
  return result;
}

}  // namespace sard
