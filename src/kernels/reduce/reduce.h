// Reductions of floats. NaN among them gives NaN.
#pragma once

#include <cstdint>

namespace sard::kernels {

enum class Fold : uint8_t {
  kSum,
  kSumOfMagnitudes,
  kSumOfSquares,
  kProduct,
  kMinimum,
  kMaximum,
  kLogSumExp,
};

// One result for each of `rows` contiguous rows.
void fold_rows(Fold fold, const float* input, float* output, int64_t rows, int64_t columns);

// One result for each column of a matrix whose rows lie `stride` floats apart.
void fold_columns(Fold fold, const float* input, float* output, int64_t rows, int64_t columns,
                  int64_t stride);

// The first or last place in each row, or column, that holds its entry of `sought`, which must
// occur there. NaN matches NaN.
void find_in_rows(const float* input, const float* sought, bool last, int64_t* places, int64_t rows,
                  int64_t columns);
void find_in_columns(const float* input, const float* sought, bool last, int64_t* places,
                     int64_t rows, int64_t columns, int64_t stride);

}  // namespace sard::kernels
