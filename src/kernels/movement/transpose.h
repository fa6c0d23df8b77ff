#pragma once

#include <cstdint>

namespace sard::kernels {

// to[column * to_stride + row] = from[row * from_stride + column]. Strides count elements, which
// are 1, 2, 4, 8 or 16 bytes wide. The two matrices must not overlap.
void transpose_2d(const void* from, int64_t from_stride, void* to, int64_t to_stride, int64_t rows,
                  int64_t columns, int64_t element_size);

}  // namespace sard::kernels
