// Rounds the right side of a product. A panel has a word for each column: first their scales, and
// then one pair after another.
#if defined(SARD_KERNELS_GEMM_ROUNDED_PANEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_GEMM_ROUNDED_PANEL_INL_H
#undef SARD_KERNELS_GEMM_ROUNDED_PANEL_INL_H
#else
#define SARD_KERNELS_GEMM_ROUNDED_PANEL_INL_H
#endif

#include "kernels/gemm/rounded_gemm.h"
#include "kernels/simd/float_loops-inl.h"
#include "kernels/simd/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// The nearest integer to x * factor is in the low half of each lane.
HWY_INLINE IntVector round_product(FloatVector x, FloatVector factor) {
  return hn::BitCast(kInts, hn::MulAdd(x, factor, splat(0x1.8p23F)));
}

// The lanes of `first` and then those of `second`. Only AVX-512 ever rounds to bfloat16.
HWY_INLINE IntVector to_bfloat16([[maybe_unused]] FloatVector first,
                                 [[maybe_unused]] FloatVector second) {
  IntVector both = hn::Zero(kInts);
#if HWY_TARGET == HWY_AVX3
  asm volatile("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both.raw) : "v"(first.raw), "v"(second.raw));
#endif
  return both;
}

// Each lane's two values as a pair. Only fixed point uses the factor.
template <Rounding kRounding>
HWY_INLINE IntVector round_pair(FloatVector first, FloatVector second, FloatVector factor) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (kRounding == Rounding::kBfloat16) {
    const IntVector order = hn::Mul(hn::Iota(kInts, 0), hn::Set(kInts, kPairOfOnes));
    return {_mm512_permutexvar_epi16(hn::Add(order, hn::Set(kInts, kLanes << 16)).raw,
                                     to_bfloat16(first, second).raw)};
  }
#endif
  return hn::Or(hn::And(round_product(first, factor), hn::Set(kInts, 0xFFFF)),
                hn::ShiftLeft<16>(round_product(second, factor)));
}

// Writes the pairs of `depth` rows of kVectors vectors, which load(row, vector) gives, and returns
// where they end.
template <Rounding kRounding, int kVectors, class Load>
HWY_INLINE int32_t* store_pairs(const Load& load, int64_t depth,
                                const FloatVector (&factors)[kVectors], int32_t* pairs) {
  const auto store = [&](const auto& pair) HWY_ATTR {
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      hn::Store(pair(vector), kInts, pairs + vector * kLanes);
    pairs += kPanelWidth;
  };
  int64_t row = 0;
  for (; row + 1 < depth; row += 2) {
    store([&](int vector) HWY_ATTR {
      return round_pair<kRounding>(load(row, vector), load(row + 1, vector), factors[vector]);
    });
  }
  for (; row % (2 * kPairUnroll) != 0 || row < depth; row += 2) {
    store([&](int vector) HWY_ATTR {
      return round_pair<kRounding>(row < depth ? load(row, vector) : splat(0), splat(0),
                                   factors[vector]);
    });
  }
  return pairs;
}

// What 1 stands for in each column: NaN if the column is not finite.
template <int kVectors, class Load>
HWY_INLINE void find_column_units(const Load& load, const RowFormat& format, int64_t taps,
                                  FloatVector (&units)[kVectors]) {
  FloatVector shifts[kVectors];  // keep the squares in range
  for (FloatVector& shift : shifts) shift = splat(1);
  for (bool is_shifted = false;; is_shifted = true) {
    FloatVector largest[kVectors];
    FloatVector most_squares[kVectors];
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      largest[vector] = most_squares[vector] = splat(0);
    for (int64_t row = 0, tap_end = 0; row < taps * format.depth;) {
      if (row == tap_end) tap_end += format.depth;
      FloatVector squares[kVectors];
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) squares[vector] = splat(0);
      for (const int64_t end = std::min(tap_end, row + format.block); row < end; ++row) {
        SARD_UNROLL
        for (int vector = 0; vector < kVectors; ++vector) {
          const FloatVector x = hn::Mul(load(row, vector), shifts[vector]);
          largest[vector] = hn::Max(largest[vector], hn::Abs(x));
          squares[vector] = hn::MulAdd(x, x, squares[vector]);
        }
      }
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        most_squares[vector] = vector_maximum(most_squares[vector], squares[vector]);
    }
    bool needs_shift = false;
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const FloatVector unit =
          at_least(hn::Mul(hn::Sqrt(most_squares[vector]), splat(1 / kColumnNorm)),
                   hn::Mul(largest[vector], splat(1 / kRowNorm)));
      units[vector] = at_least(hn::Div(unit, shifts[vector]), splat(kLeastNorm / kRowNorm));
      const auto huge = hn::Gt(largest[vector], splat(1e15F));
      const auto tiny =
          hn::And(hn::Lt(largest[vector], splat(1e-15F)), hn::Gt(largest[vector], splat(0)));
      needs_shift |= !hn::AllFalse(kFloats, hn::Or(huge, tiny));
      shifts[vector] =
          hn::IfThenElse(huge, splat(0x1p-80F), hn::IfThenElse(tiny, splat(0x1p80F), splat(1)));
    }
    if (is_shifted || !needs_shift) return;
  }
}

// The rows that load(row, vector) gives are those of one tap after another.
template <Rounding kRounding, int kVectors, class Load>
HWY_INLINE void round_panel(const Load& load, const RowFormat& format, int64_t taps,
                            int32_t* panel) {
  constexpr bool kScales = kRounding == Rounding::kFixedPoint;
  FloatVector factors[kVectors];
  if constexpr (kScales) find_column_units(load, format, taps, factors);
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    const FloatVector scale = kScales ? hn::Mul(factors[vector], splat(kHeadroom)) : splat(1);
    hn::Store(hn::BitCast(kInts, scale), kInts, panel + vector * kLanes);
    factors[vector] = kScales ? hn::Div(splat(1), factors[vector]) : splat(1);
  }
  panel += kPanelWidth;
  for (int64_t first = 0; first < taps * format.depth; first += format.depth) {
    panel = store_pairs<kRounding>([&](int64_t row, int vector)
                                       HWY_ATTR { return load(first + row, vector); },
                                   format.depth, factors, panel);
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
