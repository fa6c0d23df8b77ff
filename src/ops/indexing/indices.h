// Indices that come from a tensor, and copying the slices that they select.
#pragma once

#include <span>

#include "base/threads.h"
#include "tensor/tensor.h"

namespace sard::ops {

[[noreturn]] void fail_index(int64_t index, int64_t length);

// Turns an index in [-length, length) into one in [0, length), or throws.
inline int64_t checked_index(int64_t index, int64_t length) {
  const int64_t position = index < 0 ? index + length : index;
  if (static_cast<uint64_t>(position) >= static_cast<uint64_t>(length)) fail_index(index, length);
  return position;
}

// checked_index for each element of an int32 or int64 tensor.
void check_indices(const Tensor& indices, int64_t length, int64_t* positions);

// A tensor as [outer, length, inner] around one axis.
struct AxisSplit {
  AxisSplit() = default;
  AxisSplit(const Shape& shape, int axis)
      : outer(product(shape, 0, axis)),
        length(shape[axis]),
        inner(product(shape, axis + 1, shape.rank())) {}

  int64_t outer = 0;
  int64_t length = 0;
  int64_t inner = 0;
};

// output[o, p, i] = data[o, positions[p], i], for positions that are in range.
void take_slices(const Tensor& data, const AxisSplit& split, std::span<const int64_t> positions,
                 Tensor& output, Threads threads);

}  // namespace sard::ops
