#include "kernels/attention/rotary.h"

#define SARD_KERNEL_FILE "kernels/attention/rotary.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

void rotate_halves(const Rotation& rotation, int64_t rows) {
  const auto [x, cosines, sines, y, pairs, second_angles] = rotation;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t at = 0; at < pairs; at += kLanes) {
      const int64_t rest = pairs - at;
      const auto load = [=](StridedRows<const float> from, int64_t offset) HWY_ATTR {
        return load_up_to(from.data + row * from.stride + at + offset, rest);
      };
      const FloatVector first = load(x, 0);
      const FloatVector second = load(x, pairs);
      float* to = y.data + row * y.stride + at;
      store_up_to(hn::NegMulAdd(second, load(sines, 0), hn::Mul(first, load(cosines, 0))), to,
                  rest);
      store_up_to(hn::MulAdd(first, load(sines, second_angles),
                             hn::Mul(second, load(cosines, second_angles))),
                  to + pairs, rest);
    }
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void rotate_halves(const Rotation& rotation, int64_t rows) {
  SARD_DISPATCH(rotate_halves)(rotation, rows);
}

}  // namespace sard::kernels
#endif
