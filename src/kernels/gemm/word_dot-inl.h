// The instructions that multiply pairs of 16-bit numbers, and add both products to a sum.
#if defined(SARD_KERNELS_GEMM_WORD_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_GEMM_WORD_DOT_INL_H
#undef SARD_KERNELS_GEMM_WORD_DOT_INL_H
#else
#define SARD_KERNELS_GEMM_WORD_DOT_INL_H
#endif

#include "kernels/simd/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

enum class Instruction { kMultiplyAndAdd, kDot, kBfloat16Dot };

// The sums are integers in fixed point, but share their registers with the floats that they become.
template <Instruction kInstruction>
HWY_INLINE FloatVector add_pairs(FloatVector sum, IntVector a, IntVector b) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (kInstruction == Instruction::kBfloat16Dot) {
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  } else {
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }
#elif HWY_TARGET == HWY_AVX2
  if constexpr (kInstruction == Instruction::kDot) {
    asm volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
  } else {
    __m256i product;
    asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                 : "+x"(sum.raw), "=&x"(product)
                 : "x"(a.raw), "x"(b.raw));
  }
#else
  sum = hn::BitCast(kFloats, hn::Add(hn::BitCast(kInts, sum), multiply_pairs(a, b)));
  settle(sum);
#endif
  return sum;
}

// The same for a row of a tile, where `b` has been loaded from `source`. AMD's cores do better with
// two products before their additions, and GCC spills a sum unless a register is left over.
template <Instruction kInstruction, int kVectors>
HWY_INLINE void add_pairs(FloatVector (&sums)[kVectors], IntVector a,
                          const IntVector (&b)[kVectors], [[maybe_unused]] const int32_t* source) {
#if HWY_TARGET == HWY_AVX2
  if constexpr (kInstruction == Instruction::kMultiplyAndAdd && kVectors == 2) {
    __m256i product;
    FloatVector left = sums[0];
    FloatVector right = sums[1];
    asm volatile("vpmaddwd %4, %2, %3; vpmaddwd %5, %2, %2; vpaddd %3, %0, %0; vpaddd %2, %1, %1"
                 : "+x"(left.raw), "+x"(right.raw), "+&x"(a.raw), "=&x"(product)
                 : "x"(b[0].raw), "m"(reinterpret_cast<const __m256i*>(source)[1]));
    sums[0] = left;
    sums[1] = right;
    return;
  }
#endif
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector)
    sums[vector] = add_pairs<kInstruction>(sums[vector], a, b[vector]);
}

// Calls body.operator()<instruction>() with the best one for integers, where there is kWordDot.
template <class Body>
HWY_INLINE void with_word_dot(const Body& body) {
#if HWY_TARGET == HWY_AVX3
  body.template operator()<Instruction::kDot>();
#else
#if HWY_TARGET == HWY_AVX2
  if (active_isa() == Isa::kAvxVnni) return body.template operator()<Instruction::kDot>();
#endif
  body.template operator()<Instruction::kMultiplyAndAdd>();
#endif
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
