// Indices that come from a tensor, and copying the slices that they select.
#pragma once

#include <span>

#include "base/threads.h"
#include "ops/common/lines.h"
#include "tensor/dims.h"
#include "tensor/tensor.h"

namespace sard::ops {

[[noreturn]] void fail_index(int64_t index, int64_t length);

// Turns an index in [-length, length) into one in [0, length), or throws.
inline int64_t checked_index(int64_t index, int64_t length) {
  if (static_cast<uint64_t>(index) < static_cast<uint64_t>(length)) [[likely]]
    return index;
  if (index >= 0 || index < -length) fail_index(index, length);
  return index + length;
}

// checked_index for each element of an int32 or int64 tensor.
void check_indices(const Tensor& indices, int64_t length, int64_t* positions);

// For indices that replace one coordinate of their own position: returns the normalized axis.
int check_element_indices(const Dims& data, const Dims& indices, int64_t axis);

// Neighbours along the last axis of such indices.
struct IndexRun {
  // The element of the data that the run's index number `at` names.
  int64_t position(int64_t at, int64_t index) const {
    return base + at * column_stride + checked_index(index, length) * index_stride;
  }

  int64_t first;  // among the indices
  int64_t count;
  int64_t base;
  int64_t column_stride;
  int64_t index_stride;
  int64_t length;
};

// Cuts indices [first, last) into runs.
void for_each_index_run(const Shape& data, const Shape& indices, int axis, int64_t first,
                        int64_t last, FunctionRef<void(IndexRun)> body);

// For indices whose last axis holds coordinates: returns the shape of what they select.
Dims selected_by_tuples(const Dims& data, const Dims& indices, int64_t batch_axes);
// The slices of the data that such tuples name, one position for each tuple.
void locate_tuples(const Shape& data, const Tensor& indices, int batch_axes,
                   std::span<int64_t> positions);

// output[o, p, i] = data[o, positions[p], i], for positions that are in range.
void take_slices(const Tensor& data, const Lines& split, std::span<const int64_t> positions,
                 Tensor& output, Threads threads);

}  // namespace sard::ops
