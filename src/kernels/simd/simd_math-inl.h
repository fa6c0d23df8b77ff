// Elementary functions on vectors of floats, good to a few units in the last place. NaN gives NaN,
// and no function turns normal numbers into denormal ones, which some processors handle slowly.
#if defined(SARD_KERNELS_SIMD_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_SIMD_SIMD_MATH_INL_H
#undef SARD_KERNELS_SIMD_SIMD_MATH_INL_H
#else
#define SARD_KERNELS_SIMD_SIMD_MATH_INL_H
#endif

#include <limits>

#include "kernels/simd/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

HWY_INLINE FloatVector splat(float value) { return hn::Set(kFloats, value); }

// One-sided `clamp`s: NaN in `x` stays NaN.
HWY_INLINE FloatVector at_least(FloatVector x, FloatVector low) {
#if SARD_EXTREMES_KEEP_SECOND
  return hn::Max(low, x);
#else
  return hn::IfThenElse(hn::Lt(x, low), low, x);
#endif
}

HWY_INLINE FloatVector at_most(FloatVector x, FloatVector high) {
#if SARD_EXTREMES_KEEP_SECOND
  return hn::Min(high, x);
#else
  return hn::IfThenElse(hn::Gt(x, high), high, x);
#endif
}

// NaN on either side gives NaN.
HWY_INLINE FloatVector vector_minimum(FloatVector a, FloatVector b) {
  return hn::IfThenElse(hn::Eq(b, b), at_most(a, b), b);
}

HWY_INLINE FloatVector vector_maximum(FloatVector a, FloatVector b) {
  return hn::IfThenElse(hn::Eq(b, b), at_least(a, b), b);
}

// The coefficients start with the constant term.
template <class... Higher>
HWY_INLINE FloatVector polynomial([[maybe_unused]] FloatVector x, float constant,
                                  Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(constant));
  }
}

// x * x, raised by just enough that it cannot be denormal.
HWY_INLINE FloatVector normal_square(FloatVector x) { return hn::MulAdd(x, x, splat(1e-24F)); }

// `vector_exp` for x <= 89. Results below 1.7e-38 are exactly 0.
HWY_INLINE FloatVector vector_exp_bounded(FloatVector x) {
  const hn::RebindToUnsigned<FloatTag> bits;
  x = at_least(x, splat(-87.3F));
  // Adding this rounds to an integer n, and leaves the exponent field of 2^(n - 1) in the low bits.
  // That field is 0 at the lower bound, and still finite at the upper one.
  const FloatVector rounder = splat(0x1.8p23F + 126);
  const FloatVector shifted = hn::MulAdd(x, splat(1.44269504F), rounder);
  const FloatVector n = hn::Sub(shifted, rounder);
#if HWY_NATIVE_FMA
  const FloatVector r = hn::NegMulAdd(n, splat(0.693147181F), x);
#else
  const FloatVector r =
      hn::NegMulAdd(n, splat(-2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), x));
#endif
  const FloatVector twice_exp_r =
      polynomial(r, 2.0F, 1.9999994F, 0.999982953F, 0.333352745F, 0.0837961957F, 0.0165805668F);
  return hn::Mul(twice_exp_r, hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(bits, shifted))));
}

HWY_INLINE FloatVector vector_exp(FloatVector x) {
  return vector_exp_bounded(at_most(x, splat(89)));
}

// log(1 + f), where 1 + f is between sqrt(1/2) and sqrt(2).
HWY_INLINE FloatVector log_near_one(FloatVector f) {
  const FloatVector series = polynomial(f, -0.499999911F, 0.333339512F, -0.250017524F, 0.199620441F,
                                        -0.165706038F, 0.149184257F, -0.143069103F, 0.0873257369F);
  return hn::MulAdd(hn::Mul(f, f), series, f);
}

HWY_INLINE FloatVector vector_log(FloatVector x) {
  using Limits = std::numeric_limits<float>;
  const hn::RebindToSigned<FloatTag> ints;
  // A denormal number is its bits, read as an integer, times 2^-149.
  const auto denormal = hn::Lt(x, splat(Limits::min()));
  const auto bits = hn::BitCast(
      ints, hn::Abs(hn::IfThenElse(denormal, hn::ConvertTo(kFloats, hn::BitCast(ints, x)), x)));
  // x = 2^n * (1 + f), where 1 + f is between sqrt(1/2) and sqrt(2).
  const auto root_half = hn::Set(ints, 0x3F3504F3);
  const auto offset = hn::Sub(bits, root_half);
  const FloatVector n = hn::Sub(hn::ConvertTo(kFloats, hn::ShiftRight<23>(offset)),
                                hn::IfThenElseZero(denormal, splat(149)));
  const FloatVector f = hn::Sub(
      hn::BitCast(kFloats, hn::Add(hn::And(offset, hn::Set(ints, 0x7FFFFF)), root_half)), splat(1));
  FloatVector result = hn::MulAdd(n, splat(0.693147181F), log_near_one(f));
  result = hn::IfThenElse(hn::Lt(x, splat(Limits::infinity())), result, x);
  result = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-Limits::infinity()), result);
  return hn::IfThenElse(hn::Lt(x, splat(0)), splat(Limits::quiet_NaN()), result);
}

HWY_INLINE FloatVector vector_tanh(FloatVector x) {
  x = clamp(x, splat(-10), splat(10));
  const FloatVector z = normal_square(x);
  const FloatVector above =
      polynomial(z, 1.0F, 0.133810282F, 0.00349559146F, 2.06091336e-5F, 1.33547271e-8F);
  const FloatVector below =
      polynomial(z, 1.0F, 0.467143446F, 0.0258769952F, 0.000328564027F, 7.77658613e-7F);
  return clamp(hn::Div(hn::Mul(x, above), below), splat(-1), splat(1));
}

HWY_INLINE FloatVector vector_sigmoid(FloatVector x) {
  const FloatVector small = vector_exp_bounded(hn::Or(x, splat(-0.0F)));
  const FloatVector one = splat(1);
  return hn::Div(hn::IfThenElse(hn::Lt(x, splat(0)), small, one), hn::Add(one, small));
}

HWY_INLINE FloatVector vector_erf(FloatVector x) {
  x = clamp(x, splat(-4.5F), splat(4.5F));
  const FloatVector z = normal_square(x);
  const FloatVector above = polynomial(z, 1.12837911F, 0.193545148F, 0.0531017631F, 0.00388334971F,
                                       0.00028456634F, 1.98678549e-6F);
  const FloatVector below = polynomial(z, 1.0F, 0.504857481F, 0.115350045F, 0.0152072618F,
                                       0.00118557317F, 3.74202318e-5F);
  return clamp(hn::Div(hn::Mul(x, above), below), splat(-1), splat(1));
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
