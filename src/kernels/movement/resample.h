// The inner loops of image resizing.
#pragma once

#include <cstdint>

namespace sard::kernels {

// Tables of ColumnTaps are readable up to a multiple of this many columns.
inline constexpr int64_t kColumnPadding = 16;

// Output column c reads `count` elements of a row, `step` apart, from starts[c] on. The padding of
// `starts` must be valid too.
template <class T>
struct ColumnTaps {
  const int32_t* starts;
  const T* weights;  // of tap t and column c at t * weight_stride + c
  int64_t weight_stride;
  int64_t count;
  int64_t step;
  int64_t input_length;
  int64_t output_length;
};

void blend_columns(const ColumnTaps<float>& taps, const float* row, float* output);

// Copies each column's first tap, bit for bit, and needs no weights.
void pick_columns(const ColumnTaps<float>& taps, const float* row, float* output);

// output[i] = the sum of weights[r] * rows[r][i], for at least one row.
void blend_rows(const float* const* rows, const float* weights, int64_t count, float* output,
                int64_t length);

}  // namespace sard::kernels
