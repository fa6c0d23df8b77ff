// Softmax of floats. `input` may be `output`. A line that holds NaN or +infinity, or nothing but
// -infinity, becomes NaN.
#pragma once

#include <cstdint>

namespace sard::kernels {

// Along each of `rows` contiguous rows.
void softmax_rows(const float* input, float* output, int64_t rows, int64_t columns);
void log_softmax_rows(const float* input, float* output, int64_t rows, int64_t columns);

// Down each column of a matrix whose rows lie `stride` floats apart.
void softmax_columns(const float* input, float* output, int64_t rows, int64_t columns,
                     int64_t stride);
void log_softmax_columns(const float* input, float* output, int64_t rows, int64_t columns,
                         int64_t stride);

}  // namespace sard::kernels
