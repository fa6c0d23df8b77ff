// Vectors of floats on one instruction set.
#if defined(SARD_KERNELS_SIMD_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_SIMD_FLOATS_INL_H
#undef SARD_KERNELS_SIMD_FLOATS_INL_H
#else
#define SARD_KERNELS_SIMD_FLOATS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

// Whether the minimum and the maximum return their second operand where either is NaN.
#undef SARD_EXTREMES_KEEP_SECOND
#define SARD_EXTREMES_KEEP_SECOND                                                \
  (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4 || \
   HWY_TARGET == HWY_WASM)

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using FloatVector = hn::Vec<FloatTag>;

inline constexpr FloatTag kFloats;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);  // No scalable target is built.
inline constexpr int kVectorRegisters = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 32 : 16;

// The first `count` (at most kLanes) lanes; the rest are zero, and their memory is not touched.
HWY_INLINE FloatVector load_first(const float* source, int64_t count) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, source);
#else
  HWY_ALIGN float lanes[kLanes] = {};
  for (int64_t lane = 0; lane < kLanes && lane < count; ++lane) lanes[lane] = source[lane];
  return hn::Load(kFloats, lanes);
#endif
}

HWY_INLINE void store_first(FloatVector vector, float* destination, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(vector, hn::FirstN(kFloats, count), kFloats, destination);
#else
  // AVX2's masked store is slower than this on AMD's cores.
  HWY_ALIGN float lanes[kLanes];
  hn::Store(vector, kFloats, lanes);
  for (int64_t lane = 0; lane < kLanes && lane < count; ++lane) destination[lane] = lanes[lane];
#endif
}

// The vector is to be computed here. For WebAssembly, Clang would move each sum's chain of products
// to where it ends, and the runtime would then spill all the operands.
template <class Vector>
HWY_INLINE void settle([[maybe_unused]] Vector& vector) {
#if HWY_TARGET == HWY_WASM
  asm volatile("" : "+r"(vector.raw));
#endif
}

// sum += left * right, in the register that `sum` is in. Left to itself, GCC moves the sums of a
// large tile from register to register, and spills some.
HWY_INLINE void accumulate(FloatVector& sum, FloatVector left, FloatVector right) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
#elif HWY_TARGET == HWY_NEON
  asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum.raw) : "w"(left.raw), "w"(right.raw));
#else
  sum = hn::MulAdd(left, right, sum);
  settle(sum);
#endif
}

// NaN stays NaN.
HWY_INLINE FloatVector clamp(FloatVector x, FloatVector low, FloatVector high) {
#if SARD_EXTREMES_KEEP_SECOND
  return hn::Min(high, hn::Max(low, x));
#else
  const FloatVector raised = hn::IfThenElse(hn::Lt(x, low), low, x);
  return hn::IfThenElse(hn::Gt(raised, high), high, raised);
#endif
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
