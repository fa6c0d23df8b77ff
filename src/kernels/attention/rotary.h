// Rotary position embedding.
#pragma once

#include <cstdint>

namespace sard::kernels {

// Rows of floats that lie `stride` apart.
template <class T>
struct StridedRows {
  T* data;
  int64_t stride;
};

// With x and y cut into two halves of `pairs` floats, and the angles of their second halves
// `second_angles` after the first's:
//   y[0] = x[0] * cosines[0] - x[1] * sines[0];  y[1] = x[1] * cosines[1] + x[0] * sines[1]
struct Rotation {
  StridedRows<const float> x;
  StridedRows<const float> cosines;
  StridedRows<const float> sines;
  StridedRows<float> y;
  int64_t pairs;
  int64_t second_angles;
};

void rotate_halves(const Rotation& rotation, int64_t rows);

}  // namespace sard::kernels
