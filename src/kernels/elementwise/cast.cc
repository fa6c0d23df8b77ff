#include "kernels/elementwise/cast.h"

#include <bit>
#include <cmath>

#include "tensor/convert.h"

#define SARD_KERNEL_FILE "kernels/elementwise/cast.cc"
#include "kernels/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// Compilers vectorize plain loops of a fixed length. Wide integers go through int32, for which
// there are instructions; the result tells whether every element fitted it.
inline constexpr int64_t kCastBlock = 256;

template <class From, class To>
HWY_NOINLINE bool convert_block(const From* HWY_RESTRICT input, To* HWY_RESTRICT output) {
  uint32_t misfits = 0;
  for (int64_t index = 0; index < kCastBlock; ++index) {
    const From x = input[index];
    if constexpr (std::is_same_v<To, bool>) {
      output[index] = x != 0;
    } else if constexpr (std::is_same_v<From, float>) {
      const uint32_t outside = std::abs(x) < 0x1p31F ? 0 : ~0U;
      misfits |= outside;
      output[index] =
          static_cast<int32_t>(std::bit_cast<float>(std::bit_cast<uint32_t>(x) & ~outside));
    } else {
      if constexpr (sizeof(From) == 8) {
        misfits |= static_cast<uint32_t>((static_cast<uint64_t>(x) + 0x80000000U) >> 32);
      }
      output[index] = static_cast<To>(static_cast<int32_t>(x));
    }
  }
  return misfits == 0;
}

template <class From, class To>
int64_t convert_blocks(const void* input, void* output, int64_t count) {
  int64_t done = 0;
  while (done + kCastBlock <= count &&
         convert_block(static_cast<const From*>(input) + done, static_cast<To*>(output) + done)) {
    done += kCastBlock;
  }
  return done;
}

int64_t convert_leading(DType from, const void* input, DType to, void* output, int64_t count) {
  if (from == DType::kFloat32) {
    if (to == DType::kBool) return convert_blocks<float, bool>(input, output, count);
    if (to == DType::kInt32) return convert_blocks<float, int32_t>(input, output, count);
    if (to == DType::kInt64) return convert_blocks<float, int64_t>(input, output, count);
  } else if (to == DType::kFloat32) {
    if (from == DType::kUint8) return convert_blocks<uint8_t, float>(input, output, count);
    if (from == DType::kInt32) return convert_blocks<int32_t, float>(input, output, count);
    if (from == DType::kInt64) return convert_blocks<int64_t, float>(input, output, count);
  }
  return 0;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

int64_t convert_leading(DType from, const void* input, DType to, void* output, int64_t count) {
  return SARD_DISPATCH(convert_leading)(from, input, to, output, count);
}

void convert_halves(DType from, const void* input, DType to, void* output, int64_t count) {
  const int64_t done = convert_leading(from, input, to, output, count);
  if (done == count) return;
  convert_elements(from, static_cast<const std::byte*>(input) + done * element_size(from), to,
                   static_cast<std::byte*>(output) + done * element_size(to), count - done);
}

}  // namespace sard::kernels
#endif
