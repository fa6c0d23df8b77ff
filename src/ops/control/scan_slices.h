// Takes tensors apart along an axis, and puts them together, one slice an iteration.
#pragma once

#include "tensor/value.h"

namespace sard::ops {

class SliceReader {
 public:
  // The tensor's elements must outlive the reader.
  SliceReader(const Tensor& whole, int axis);

  // The same object each time. It borrows its elements, which are valid until the next call.
  const Value& read(int64_t position);

 private:
  const std::byte* whole_;
  int64_t length_;
  int64_t rows_;        // elements before the axis
  int64_t row_length_;  // elements after it
  Tensor gathered_;     // for slices that are not contiguous
  Value slice_;
};

// `whole` has the slice's shape, with one more axis.
void write_slice(const Tensor& slice, Tensor& whole, int axis, int64_t position);

}  // namespace sard::ops
