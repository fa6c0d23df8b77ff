// The instructions that multiply bytes, and add their products to sums of 32 bits.
#if defined(SARD_KERNELS_GEMM_BYTE_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_GEMM_BYTE_DOT_INL_H
#undef SARD_KERNELS_GEMM_BYTE_DOT_INL_H
#else
#define SARD_KERNELS_GEMM_BYTE_DOT_INL_H
#endif

#include "kernels/simd/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// The features for which this target has code.
inline constexpr CpuFeatures kByteInstructions =
#ifdef __wasm_relaxed_simd__
    kByteMultiplyAdd | kByteDot | kSignedByteDot;
#else
    HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 ? kByteMultiplyAdd | kByteDot
    : HWY_TARGET == HWY_NEON                         ? kSignedByteDot | kByteMatrix
                                                     : 0;
#endif

// The assembler is to take these instructions, which the compiler must not use of its own accord.
#ifndef SARD_ARM_PRODUCT
#if HWY_COMPILER_CLANG
#define SARD_ARM_EXTENSIONS ".arch_extension dotprod\n.arch_extension i8mm\n"
#elif defined(__ARM_FEATURE_MATMUL_INT8)
#define SARD_ARM_EXTENSIONS ""
#else
#define SARD_ARM_EXTENSIONS ".arch armv8.6-a+crypto+fp16+sve\n"
#endif
#define SARD_ARM_PRODUCT(instruction, sum, left, right)                 \
  asm volatile(SARD_ARM_EXTENSIONS instruction " %0.4s, %1.16b, %2.16b" \
               : "+w"((sum).raw)                                        \
               : "w"((left).raw), "w"((right).raw))
#endif

// Adds each lane's four products. The right bytes are signed, and the left ones unsigned, but for
// kSignedByteDot.
template <CpuFeatures kInstruction, class Vector>
HWY_INLINE Vector add_quads(Vector sum, [[maybe_unused]] Vector left,
                            [[maybe_unused]] Vector right) {
  static_assert((kInstruction & kByteInstructions) != 0);
#if HWY_TARGET == HWY_AVX3
  asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
#elif HWY_TARGET == HWY_AVX2
  asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(right.raw));
#elif HWY_TARGET == HWY_NEON
  static_assert(kInstruction == kByteMatrix);
  SARD_ARM_PRODUCT("usdot", sum, left, right);
#elif defined(__wasm_relaxed_simd__)
  sum.raw = wasm_i32x4_relaxed_dot_i8x16_i7x16_add(right.raw, left.raw, sum.raw);
  settle(sum);
#endif
  return sum;
}

// The same where every lane of the right side is `quad`.
template <CpuFeatures kInstruction, class Vector>
HWY_INLINE Vector add_quads(Vector sum, Vector left, uint32_t quad) {
#if HWY_TARGET == HWY_NEON
  if constexpr (kInstruction == kSignedByteDot) {
    asm volatile(SARD_ARM_EXTENSIONS "sdot %0.4s, %1.16b, %2.4b[0]"
                 : "+w"(sum.raw)
                 : "w"(left.raw), "w"(quad));
  } else {
    asm volatile(SARD_ARM_EXTENSIONS "usdot %0.4s, %1.16b, %2.4b[0]"
                 : "+w"(sum.raw)
                 : "w"(left.raw), "w"(quad));
  }
  return sum;
#else
  return add_quads<kInstruction>(sum, left, hn::Set(hn::DFromV<Vector>(), quad));
#endif
}

#if HWY_TARGET == HWY_NEON
enum class Signs { kBoth, kRight, kNeither };

// Each operand is two lines of eight bytes. The sums are those of the first left line with the two
// right ones, and then those of the second.
template <Signs kSigns, class Vector>
HWY_INLINE Vector add_two_by_two(Vector sums, Vector left, Vector right) {
  if constexpr (kSigns == Signs::kBoth) SARD_ARM_PRODUCT("smmla", sums, left, right);
  if constexpr (kSigns == Signs::kRight) SARD_ARM_PRODUCT("usmmla", sums, left, right);
  if constexpr (kSigns == Signs::kNeither) SARD_ARM_PRODUCT("ummla", sums, left, right);
  return sums;
}

// The first or the second line of two such squares that lie side by side.
template <class Vector>
HWY_INLINE Vector line_of_squares(int line, Vector left, Vector right) {
  const hn::DFromV<Vector> tag;
  return line == 0 ? hn::ConcatLowerLower(tag, right, left)
                   : hn::ConcatUpperUpper(tag, right, left);
}
#endif

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
