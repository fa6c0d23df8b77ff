#include "kernels/reduce/normalize.h"

#include <array>
#include <cmath>

#define SARD_KERNEL_FILE "kernels/reduce/normalize.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

HWY_INLINE float row_mean(const float* input, int64_t count) {
  const double sum = sum_floats(input, count, [](FloatVector x) HWY_ATTR { return x; });
  return static_cast<float>(sum / static_cast<double>(count));
}

HWY_INLINE float row_variance(const float* input, int64_t count, float mean) {
  const double sum = sum_floats(input, count, [center = splat(mean)](FloatVector x) HWY_ATTR {
    const FloatVector deviation = hn::Sub(x, center);
    return hn::Mul(deviation, deviation);
  });
  return static_cast<float>(sum / static_cast<double>(count));
}

Moments moments(const float* input, int64_t count) {
  const float mean = row_mean(input, count);
  return {mean, row_variance(input, count, mean)};
}

HWY_INLINE void rescale_row(const float* input, float* output, int64_t count, float mean,
                            float inverse_deviation, const float* scale, const float* bias) {
  const FloatVector center = splat(mean);
  const FloatVector factor = splat(inverse_deviation);
  const auto rescale = [&](int64_t index, int64_t rest) HWY_ATTR {
    FloatVector y = hn::Mul(hn::Sub(load_up_to(input + index, rest), center), factor);
    if (scale != nullptr) y = hn::Mul(y, load_up_to(scale + index, rest));
    if (bias != nullptr) y = hn::Add(y, load_up_to(bias + index, rest));
    store_up_to(y, output + index, rest);
  };
  int64_t index = 0;
  for (; index + 2 * kLanes <= count; index += 2 * kLanes) {
    rescale(index, kLanes);
    rescale(index + kLanes, kLanes);
  }
  for (; index < count; index += kLanes) rescale(index, count - index);
}

void normalize_rows(const RowNormalization& normalization, bool centered, const float* input,
                    float* output, int64_t rows, int64_t columns) {
  // Each step of a row waits for the one before it, so short rows take each step together.
  constexpr int64_t kMostRows = 4;
  const int64_t group = columns <= 1024 ? kMostRows : 1;
  std::array<float, kMostRows> means{};
  std::array<float, kMostRows> factors{};
  for (int64_t first = 0; first < rows; first += group) {
    const int64_t count = std::min(group, rows - first);
    const float* source = input + first * columns;
    for (int64_t row = 0; centered && row < count; ++row) {
      means[row] = row_mean(source + row * columns, columns);
    }
    for (int64_t row = 0; row < count; ++row) {
      const float variance = row_variance(source + row * columns, columns, means[row]);
      factors[row] = 1 / std::sqrt(variance + normalization.epsilon);
    }
    for (int64_t row = 0; row < count; ++row) {
      rescale_row(source + row * columns, output + (first + row) * columns, columns, means[row],
                  factors[row], normalization.scale, normalization.bias);
      if (normalization.means != nullptr) normalization.means[first + row] = means[row];
      if (normalization.inverse_deviations != nullptr) {
        normalization.inverse_deviations[first + row] = factors[row];
      }
    }
  }
}

void standardize(const float* input, float* output, int64_t count, float center, float factor,
                 float shift) {
  map_floats(input, output, count, [=](FloatVector x) HWY_ATTR {
    return hn::MulAdd(hn::Sub(x, splat(center)), splat(factor), splat(shift));
  });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void layer_normalize_rows(const RowNormalization& normalization, const float* input, float* output,
                          int64_t rows, int64_t columns) {
  SARD_DISPATCH(normalize_rows)(normalization, true, input, output, rows, columns);
}

void rms_normalize_rows(const RowNormalization& normalization, const float* input, float* output,
                        int64_t rows, int64_t columns) {
  SARD_DISPATCH(normalize_rows)(normalization, false, input, output, rows, columns);
}

void standardize(const float* input, float* output, int64_t count, float center, float factor,
                 float shift) {
  SARD_DISPATCH(standardize)(input, output, count, center, factor, shift);
}

Moments moments(const float* input, int64_t count) { return SARD_DISPATCH(moments)(input, count); }

}  // namespace sard::kernels
#endif
