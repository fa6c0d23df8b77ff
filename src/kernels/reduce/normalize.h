// Normalization of contiguous rows of floats. `input` may be `output`.
#pragma once

#include <cstdint>

namespace sard::kernels {

// Any pointer may be null.
struct RowNormalization {
  float epsilon = 1e-5F;
  const float* scale = nullptr;  // one per column
  const float* bias = nullptr;
  float* means = nullptr;  // results, one per row
  float* inverse_deviations = nullptr;
};

// (x - mean) / sqrt(variance + epsilon) * scale + bias
void layer_normalize_rows(const RowNormalization& normalization, const float* input, float* output,
                          int64_t rows, int64_t columns);

// The same with the mean taken as zero: x / sqrt(mean(x * x) + epsilon) * scale + bias
void rms_normalize_rows(const RowNormalization& normalization, const float* input, float* output,
                        int64_t rows, int64_t columns);

// (x - center) * factor + shift
void standardize(const float* input, float* output, int64_t count, float center, float factor,
                 float shift);

struct Moments {
  float mean;
  float variance;
};

// Takes two passes, so that a large mean does not swamp the variance.
Moments moments(const float* input, int64_t count);

}  // namespace sard::kernels
