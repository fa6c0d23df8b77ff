// GELU from polynomials that are looked up in registers, which leaves the multipliers little to do.
#if defined(SARD_KERNELS_ELEMENTWISE_GELU_PIECES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_ELEMENTWISE_GELU_PIECES_INL_H
#undef SARD_KERNELS_ELEMENTWISE_GELU_PIECES_INL_H
#else
#define SARD_KERNELS_ELEMENTWISE_GELU_PIECES_INL_H
#endif

#include "kernels/elementwise/gelu_pieces.h"
#include "kernels/simd/float_loops-inl.h"
#include "kernels/simd/unroll.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// max(x, 0) - gap, except that minus infinity gives NaN, as it does in GELU's formula.
HWY_INLINE FloatVector positive_part_less(FloatVector x, FloatVector gap) {
  return hn::MulSub(x, hn::IfThenElseZero(hn::Gt(x, splat(0)), splat(1)), gap);
}

#if HWY_TARGET == HWY_AVX3
class PiecewiseGelu {
 public:
  HWY_INLINE explicit PiecewiseGelu(const GeluPieces& pieces) {
    SARD_UNROLL
    for (int power = 0; power < kTerms; ++power) {
      low_[power] = hn::Load(kFloats, pieces.coefficients[power]);
      high_[power] = hn::Load(kFloats, pieces.coefficients[power] + kLanes);
    }
  }

  // The vectors take each step together, since one alone would wait for its results.
  template <int kVectors>
  HWY_INLINE void map_vectors(const float* input, float* output, int64_t available) const {
    constexpr int kLesserMagnitude = 0b1010;
    const FloatVector last = splat((GeluPieces::kCount - 1) * GeluPieces::kWidth);
    // Adding this rounds to a piece's centre, and leaves the piece's number in the low bits.
    const FloatVector rounder = splat(0x1p23F * GeluPieces::kWidth);
    FloatVector inputs[kVectors];
    FloatVector pieces[kVectors];
    FloatVector distances[kVectors];
    FloatVector gaps[kVectors];
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const FloatVector x = load_up_to(input + vector * kLanes, available);
      const FloatVector magnitude = {_mm512_range_ps(x.raw, last.raw, kLesserMagnitude)};
      inputs[vector] = x;
      pieces[vector] = hn::Add(magnitude, rounder);
      distances[vector] = hn::Sub(magnitude, hn::Sub(pieces[vector], rounder));
    }
    SARD_UNROLL
    for (int power = kTerms - 1; power >= 0; --power) {
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        const FloatVector term = {_mm512_permutex2var_ps(
            low_[power].raw, _mm512_castps_si512(pieces[vector].raw), high_[power].raw)};
        gaps[vector] =
            power == kTerms - 1 ? term : hn::MulAdd(gaps[vector], distances[vector], term);
      }
    }
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      store_up_to(positive_part_less(inputs[vector], gaps[vector]), output + vector * kLanes,
                  available);
  }

 private:
  static constexpr int kTerms = GeluPieces::kTerms;

  FloatVector low_[kTerms];  // the coefficients of the first 16 pieces
  FloatVector high_[kTerms];
};
#endif

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
