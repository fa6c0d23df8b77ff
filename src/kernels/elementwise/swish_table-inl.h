// Swish, with the exponential's leading part looked up in registers.
#if defined(SARD_KERNELS_ELEMENTWISE_SWISH_TABLE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_ELEMENTWISE_SWISH_TABLE_INL_H
#undef SARD_KERNELS_ELEMENTWISE_SWISH_TABLE_INL_H
#else
#define SARD_KERNELS_ELEMENTWISE_SWISH_TABLE_INL_H
#endif

#include <array>
#include <cmath>
#include <numbers>

#include "kernels/simd/float_loops-inl.h"
#include "kernels/simd/unroll.h"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

class TableSwish {
 public:
  // Beyond this, its constants would leave float's range.
  static bool takes(float alpha) { return alpha > 1e-20F && alpha < 1e20F; }

  HWY_INLINE explicit TableSwish(float alpha)
      : low_powers_(hn::LoadU(kFloats, kPowers.data())),
        high_powers_(hn::LoadU(kFloats, kPowers.data() + kLanes)),
        lowest_(splat(-89 / alpha)),  // The exponential overflows here, as it should.
        highest_(splat(80 / alpha)) {
    const double slope = -alpha * std::numbers::log2e;
    slope_ = splat(static_cast<float>(slope));
    slope_rest_ = splat(static_cast<float>(slope - static_cast<float>(slope)));
  }

  // The vectors take each step together, since one alone would wait for its results.
  template <int kVectors>
  HWY_INLINE void map_vectors(const float* input, float* output, int64_t available) const {
    constexpr __mmask16 kAll = 0xFFFF;
    // Adding this rounds to a multiple of 1/32, and leaves its place in kPowers in the low bits.
    const FloatVector rounder = splat(0x1.8p18F);
    FloatVector x[kVectors];
    FloatVector bounded[kVectors];
    FloatVector places[kVectors];
    FloatVector powers[kVectors];
    FloatVector rests[kVectors];
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      x[vector] = load_up_to(input + vector * kLanes, available);
      bounded[vector] = clamp(x[vector], lowest_, highest_);
      places[vector] = hn::MulAdd(bounded[vector], slope_, rounder);
    }
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const FloatVector exponent = hn::Sub(places[vector], rounder);
      const __m512 fraction = _mm512_permutex2var_ps(
          low_powers_.raw, _mm512_castps_si512(places[vector].raw), high_powers_.raw);
      powers[vector] = {_mm512_maskz_scalef_ps(kAll, fraction, exponent.raw)};
      rests[vector] =
          hn::MulAdd(bounded[vector], slope_rest_, hn::MulSub(bounded[vector], slope_, exponent));
    }
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      rests[vector] = polynomial(rests[vector], 1.0F, 0.693157344F, 0.240228586F);
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const FloatVector divisor = hn::MulAdd(powers[vector], rests[vector], splat(1));
      store_up_to(hn::Div(x[vector], divisor), output + vector * kLanes, available);
    }
  }

 private:
  // 2^(i / 32)
  static constexpr std::array<float, 32> kPowers = [] {
    std::array<float, 32> powers = {};
    double power = 1;
    for (float& entry : powers) {
      entry = static_cast<float>(power);
      power *= 1.0218971486541166;
    }
    return powers;
  }();

  FloatVector low_powers_;
  FloatVector high_powers_;
  FloatVector lowest_;
  FloatVector highest_;
  FloatVector slope_;  // of the exponent of two, in two parts
  FloatVector slope_rest_;
};

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
