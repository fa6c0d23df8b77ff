#include "kernels/dot_products.h"

#define SARD_KERNEL_FILE "kernels/dot_products.cc"
#include "kernels/simd.h"

#include "kernels/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

HWY_INLINE float dot(const float* left, const float* right, int64_t depth) {
  FloatVector even = splat(0);
  FloatVector odd = splat(0);
  int64_t index = 0;
  for (; index + 2 * kLanes <= depth; index += 2 * kLanes) {
    even = hn::MulAdd(hn::LoadU(kFloats, left + index), hn::LoadU(kFloats, right + index), even);
    odd = hn::MulAdd(hn::LoadU(kFloats, left + index + kLanes),
                     hn::LoadU(kFloats, right + index + kLanes), odd);
  }
  for (; index < depth; index += kLanes) {
    even = hn::MulAdd(load_up_to(left + index, depth - index),
                      load_up_to(right + index, depth - index), even);
  }
  return sum_of_lanes(hn::Add(even, odd));
}

void dot_products(const float* a, int64_t a_stride, int64_t rows, const Panels& b, float* c,
                  int64_t c_stride, const Epilogue& epilogue, Threads threads) {
  threads.for_range(rows, rows_per_task(b.depth), [&](int64_t first, int64_t last) HWY_ATTR {
    for (int64_t row = first; row < last; ++row) {
      for (int64_t column = 0; column < b.columns; ++column) {
        float sum = dot(a + row * a_stride, b.data + column * b.depth, b.depth);
        if (epilogue.bias != nullptr) sum += epilogue.bias[column];
        if (epilogue.addend != nullptr)
          sum += epilogue.addend[row * epilogue.addend_stride + column];
        c[row * c_stride + column] = sum;
      }
    }
    activate_rows(epilogue.activation, c + first * c_stride, last - first, b.columns, c_stride);
  });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void dot_products(const float* a, int64_t a_stride, int64_t rows, const Panels& b, float* c,
                  int64_t c_stride, const Epilogue& epilogue, Threads threads) {
  SARD_DISPATCH(dot_products)(a, a_stride, rows, b, c, c_stride, epilogue, threads);
}

}  // namespace sard::kernels
#endif
