// Indices that come from a tensor, and copying the slices that they select.
#pragma once

#include <span>

#include "base/threads.h"
#include "tensor/dims.h"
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

// For indices that replace one coordinate of their own position: returns the normalized axis.
int check_element_indices(const Dims& data, const Dims& indices, int64_t axis);
// The elements of the data that such indices name, for the indices from `first` on.
void locate_elements(const Shape& data, const Tensor& indices, int axis, int64_t first,
                     std::span<int64_t> positions);

// For indices whose last axis holds coordinates: returns the shape of what they select.
Dims selected_by_tuples(const Dims& data, const Dims& indices, int64_t batch_axes);
// The slices of the data that such tuples name, one position for each tuple.
void locate_tuples(const Shape& data, const Tensor& indices, int batch_axes,
                   std::span<int64_t> positions);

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
