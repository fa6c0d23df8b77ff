// A batch of matrix products over strided operands, which is what Einsum comes down to.
#pragma once

#include "base/threads.h"
#include "kernels/precision.h"
#include "tensor/shape.h"

namespace sard::ops {

// The result is dense: [batch..., rows, columns]. Strides count elements.
struct Contraction {
  // T is float, double or int64_t, which wraps around.
  template <class T>
  void run(const T* a, const T* b, T* c, Threads threads, Precision precision) const;

  Shape batch;
  Shape a_batch_strides;
  Shape b_batch_strides;
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  int64_t a_row_stride = 0;  // the depth of `a` is contiguous
  int64_t b_depth_stride = 0;
  int64_t b_column_stride = 0;
};

}  // namespace sard::ops
