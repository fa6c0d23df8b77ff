#include "kernels/elementwise/elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>

#define SARD_KERNEL_FILE "kernels/elementwise/elementwise.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// The library's function, for the few arguments that are too large to reduce in floats.
HWY_NOINLINE FloatVector mend_large_angles(FloatVector x, FloatVector result, float limit,
                                           bool cosine) {
  HWY_ALIGN float angles[kLanes];
  HWY_ALIGN float results[kLanes];
  hn::Store(x, kFloats, angles);
  hn::Store(result, kFloats, results);
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    const float angle = angles[lane];
    if (std::abs(angle) > limit) results[lane] = cosine ? std::cos(angle) : std::sin(angle);
  }
  return hn::Load(kFloats, results);
}

template <bool kCosine>
HWY_INLINE FloatVector vector_sinusoid(FloatVector x) {
  // x = n * pi + r, where n is whole for the sine and half-way between for the cosine.
  const hn::RebindToUnsigned<FloatTag> bits;
  const FloatVector rounder = splat(0x1.8p23F);
  const FloatVector shifted =
      hn::Add(hn::MulAdd(x, splat(0.318309886F), splat(kCosine ? 0.5F : 0)), rounder);
  const FloatVector n = hn::Sub(hn::Sub(shifted, rounder), splat(kCosine ? 0.5F : 0));
#if HWY_NATIVE_FMA
  constexpr float kLimit = 1e5F;
  FloatVector r = hn::NegMulAdd(n, splat(3.14159274F), x);
  r = hn::NegMulAdd(n, splat(-8.74227766e-8F), r);
  r = hn::NegMulAdd(n, splat(-3.43024902e-15F), r);
#else
  constexpr float kLimit = 3000;
  FloatVector r = hn::NegMulAdd(n, splat(3.140625F), x);
  r = hn::NegMulAdd(n, splat(9.67502593994140625e-4F), r);
  r = hn::NegMulAdd(n, splat(1.50995799e-7F), r);
#endif
  r = hn::Xor(r, hn::BitCast(kFloats, hn::ShiftLeft<31>(hn::BitCast(bits, shifted))));
  const FloatVector result =
      hn::Mul(r, polynomial(normal_square(r), 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040,
                            1.0F / 362880, -1.0F / 39916800, 1.0F / 6227020800.0F));
  if (HWY_LIKELY(hn::AllFalse(kFloats, hn::Gt(hn::Abs(x), splat(kLimit))))) {
    return clamp(result, splat(-1), splat(1));
  }
  return mend_large_angles(x, clamp(result, splat(-1), splat(1)), kLimit, kCosine);
}

HWY_INLINE FloatVector vector_softplus(FloatVector x) {
  // log(1 + e) is 2 * atanh(s) for s = e / (2 + e), which is at most a third.
  const FloatVector e = vector_exp_bounded(hn::Neg(hn::Abs(x)));
  const FloatVector twice_s = hn::Div(e, hn::MulAdd(e, splat(0.5F), splat(1)));
  const FloatVector series = polynomial(normal_square(twice_s), 1.0F, 1.0F / 12, 1.0F / 80,
                                        1.0F / 448, 1.0F / 2304, 1.0F / 11264, 1.0F / 53248);
  return hn::MulAdd(twice_s, series, at_least(x, splat(0)));
}

HWY_INLINE FloatVector vector_mish(FloatVector x) {
  // tanh(log(1 + e)) is t / (t + 2) for t = e * (e + 2).
  const FloatVector e = vector_exp_bounded(at_most(x, splat(20)));
  const FloatVector t = hn::Mul(e, hn::Add(e, splat(2)));
  return hn::Mul(x, hn::Div(t, hn::Add(t, splat(2))));
}

// Highway's portable rounding goes through integers, which loses large numbers and signed zeros.
template <Unary kFunction>
HWY_INLINE FloatVector vector_whole(FloatVector x) {
#if HWY_TARGET == HWY_SCALAR
  const float value = hn::GetLane(x);
  if constexpr (kFunction == Unary::kFloor) return splat(std::floor(value));
  return splat(kFunction == Unary::kCeil ? std::ceil(value) : std::nearbyint(value));
#else
  if constexpr (kFunction == Unary::kFloor) return hn::Floor(x);
  return kFunction == Unary::kCeil ? hn::Ceil(x) : hn::Round(x);
#endif
}

void apply_unary(Unary function, const float* input, float* output, int64_t count) {
#define SARD_UNARY_CASE(name, expression) \
  case Unary::name:                       \
    return map_floats(input, output, count, [](FloatVector x) HWY_ATTR { return expression; })
  switch (function) {
    SARD_UNARY_CASE(kAbs, hn::AndNot(splat(-0.0F), x));
    SARD_UNARY_CASE(kNegate, hn::Neg(x));
    SARD_UNARY_CASE(kSquare, hn::Mul(x, x));
    SARD_UNARY_CASE(kCube, hn::Mul(hn::Mul(x, x), x));
    SARD_UNARY_CASE(kSqrt, hn::Sqrt(x));
    SARD_UNARY_CASE(kReciprocal, hn::Div(splat(1), x));
    SARD_UNARY_CASE(kFloor, vector_whole<Unary::kFloor>(x));
    SARD_UNARY_CASE(kCeil, vector_whole<Unary::kCeil>(x));
    SARD_UNARY_CASE(kRound, vector_whole<Unary::kRound>(x));
    SARD_UNARY_CASE(kExp, vector_exp(x));
    SARD_UNARY_CASE(kLog, vector_log(x));
    SARD_UNARY_CASE(kErf, vector_erf(x));
    SARD_UNARY_CASE(kSin, vector_sinusoid<false>(x));
    SARD_UNARY_CASE(kCos, vector_sinusoid<true>(x));
    SARD_UNARY_CASE(kSoftplus, vector_softplus(x));
    SARD_UNARY_CASE(kMish, vector_mish(x));
  }
#undef SARD_UNARY_CASE
}

// The library's function, in the lanes where `result` is NaN.
HWY_NOINLINE FloatVector mend_powers(FloatVector x, FloatVector result, float exponent) {
  HWY_ALIGN float bases[kLanes];
  HWY_ALIGN float results[kLanes];
  hn::Store(x, kFloats, bases);
  hn::Store(result, kFloats, results);
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    if (std::isnan(results[lane])) results[lane] = std::pow(bases[lane], exponent);
  }
  return hn::Load(kFloats, results);
}

// For x = 2^n * m, the power is 2^(exponent * n) * m^exponent. Only the fraction of exponent * n
// goes through the exponential, so the error grows with the exponent, but not with x.
void apply_small_power(float exponent, const float* input, float* output, int64_t count) {
  const hn::RebindToSigned<FloatTag> ints;
  const float coarse = std::round(exponent * 1024) / 1024;  // Its product with n is exact.
  const FloatVector of_zero = splat(std::pow(0.0F, exponent));
  map_floats(input, output, count, [=](FloatVector x) HWY_ATTR {
    const auto bits = hn::BitCast(ints, x);
    const auto scale =
        hn::ShiftRight<23>(hn::Sub(hn::BitCast(ints, hn::Abs(x)), hn::Set(ints, 0x3F3504F3)));
    const FloatVector m =
        hn::BitCast(kFloats, hn::Sub(hn::BitCast(ints, hn::Abs(x)), hn::ShiftLeft<23>(scale)));
    const FloatVector n = hn::ConvertTo(kFloats, scale);
    const FloatVector product = hn::Mul(n, splat(coarse));
    const auto whole = hn::ConvertTo(ints, clamp(product, splat(-120), splat(120)));
    const FloatVector fraction =
        hn::MulAdd(n, splat(exponent - coarse), hn::Sub(product, hn::ConvertTo(kFloats, whole)));
    FloatVector result =
        hn::Mul(vector_exp(hn::MulAdd(log_near_one(hn::Sub(m, splat(1))), splat(exponent),
                                      hn::Mul(fraction, splat(0.693147181F)))),
                hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::Add(whole, hn::Set(ints, 127)))));
    const auto usual = hn::And(hn::And(hn::Gt(x, splat(1e-37F)), hn::Lt(x, splat(1e38F))),
                               hn::Lt(hn::Abs(product), splat(120)));
    result = hn::IfThenElse(usual, result, splat(std::numeric_limits<float>::quiet_NaN()));
    result = hn::IfThenElse(hn::RebindMask(kFloats, hn::Eq(bits, hn::Zero(ints))), of_zero, result);
    return hn::AllTrue(kFloats, hn::Eq(result, result)) ? result : mend_powers(x, result, exponent);
  });
}

void apply_exponential_unit(const ExponentialUnit& unit, const float* input, float* output,
                            int64_t count) {
  const FloatVector slope = splat(unit.slope);
  const FloatVector scale = splat(unit.scale);
  const FloatVector rate = splat(unit.rate);
  map_floats(input, output, count, [=](FloatVector x) HWY_ATTR {
    const FloatVector t = hn::Mul(x, rate);
    // Near zero, subtracting one would cancel most digits.
    const FloatVector exp_minus_one =
        hn::IfThenElse(hn::Lt(hn::Abs(t), splat(0.125F)),
                       hn::Mul(t, polynomial(t, 1.0F, 0.5F, 1.0F / 6, 1.0F / 24, 1.0F / 120)),
                       hn::Sub(vector_exp(t), splat(1)));
    return hn::IfThenElse(hn::Gt(x, splat(0)), hn::Mul(x, slope), hn::Mul(exp_minus_one, scale));
  });
}

template <Binary kFunction>
HWY_INLINE FloatVector combine_vectors(FloatVector a, FloatVector b) {
  if constexpr (kFunction == Binary::kAdd) return hn::Add(a, b);
  if constexpr (kFunction == Binary::kSubtract) return hn::Sub(a, b);
  if constexpr (kFunction == Binary::kMultiply) return hn::Mul(a, b);
  if constexpr (kFunction == Binary::kDivide) return hn::Div(a, b);
  if constexpr (kFunction == Binary::kMinimum) return vector_minimum(a, b);
  if constexpr (kFunction == Binary::kMaximum) return vector_maximum(a, b);
  return hn::IfThenElse(hn::Lt(a, splat(0)), hn::Mul(a, b), a);
}

template <Binary kFunction, bool kLeftRepeats, bool kRightRepeats>
HWY_INLINE void combine_rows(BlockOperand left, BlockOperand right, float* output, int64_t rows,
                             int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, output += columns) {
    const float* a = static_cast<const float*>(left.data) + row * left.row_stride;
    const float* b = static_cast<const float*>(right.data) + row * right.row_stride;
    const FloatVector repeated = splat(kLeftRepeats ? *a : kRightRepeats ? *b : 0);
    if (columns < kLanes) {
      for (int64_t column = 0; column < columns; ++column) {
        output[column] =
            hn::GetLane(combine_vectors<kFunction>(kLeftRepeats ? repeated : splat(a[column]),
                                                   kRightRepeats ? repeated : splat(b[column])));
      }
      continue;
    }
    const auto compute = [&](int64_t column) HWY_ATTR {
      return combine_vectors<kFunction>(kLeftRepeats ? repeated : hn::LoadU(kFloats, a + column),
                                        kRightRepeats ? repeated : hn::LoadU(kFloats, b + column));
    };
    // The last vector overlaps the one before, so it is read before anything is overwritten.
    const int64_t last = columns - kLanes;
    const FloatVector last_result = compute(last);
    int64_t column = 0;
    for (; column + kLanes < last; column += 2 * kLanes) {
      const FloatVector first = compute(column);
      const FloatVector second = compute(column + kLanes);
      hn::StoreU(first, kFloats, output + column);
      hn::StoreU(second, kFloats, output + column + kLanes);
    }
    if (column < last) hn::StoreU(compute(column), kFloats, output + column);
    hn::StoreU(last_result, kFloats, output + last);
  }
}

template <Binary kFunction>
void combine_block(const BlockOperand* operands, void* output, int64_t rows, int64_t columns) {
  auto* result = static_cast<float*>(output);
  if (operands[0].repeats) {
    combine_rows<kFunction, true, false>(operands[0], operands[1], result, rows, columns);
  } else if (operands[1].repeats) {
    combine_rows<kFunction, false, true>(operands[0], operands[1], result, rows, columns);
  } else {
    combine_rows<kFunction, false, false>(operands[0], operands[1], result, rows, columns);
  }
}

BlockLoop binary_loop(Binary function) {
  static constexpr std::array<BlockLoop, 7> kLoops = {
      combine_block<Binary::kAdd>,      combine_block<Binary::kSubtract>,
      combine_block<Binary::kMultiply>, combine_block<Binary::kDivide>,
      combine_block<Binary::kMinimum>,  combine_block<Binary::kMaximum>,
      combine_block<Binary::kLeakyRelu>};
  return kLoops[static_cast<size_t>(function)];
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void apply_unary(Unary function, const float* input, float* output, int64_t count) {
  SARD_DISPATCH(apply_unary)(function, input, output, count);
}

std::optional<Unary> power_function(double exponent) {
  if (exponent == 2) return Unary::kSquare;
  if (exponent == 3) return Unary::kCube;
  if (exponent == 0.5) return Unary::kSqrt;
  if (exponent == -1) return Unary::kReciprocal;
  return std::nullopt;
}

void apply_power(float exponent, const float* input, float* output, int64_t count) {
  if (const std::optional<Unary> function = power_function(exponent)) {
    apply_unary(*function, input, output, count);
  } else if (exponent == 0) {
    std::fill_n(output, count, 1.0F);
  } else if (std::abs(exponent) <= 8) {
    SARD_DISPATCH(apply_small_power)(exponent, input, output, count);
  } else {
    std::transform(input, input + count, output, [=](float x) { return std::pow(x, exponent); });
  }
}

void apply_exponential_unit(const ExponentialUnit& unit, const float* input, float* output,
                            int64_t count) {
  SARD_DISPATCH(apply_exponential_unit)(unit, input, output, count);
}

BlockLoop binary_loop(Binary function) { return SARD_DISPATCH(binary_loop)(function); }

void apply_binary(Binary function, const float* left, const float* right, float* output,
                  int64_t count) {
  const std::array<BlockOperand, 2> operands = {{{left}, {right}}};
  binary_loop(function)(operands.data(), output, 1, count);
}

void apply_binary(Binary function, const float* left, float right, float* output, int64_t count) {
  const std::array<BlockOperand, 2> operands = {{{left}, {.data = &right, .repeats = true}}};
  binary_loop(function)(operands.data(), output, 1, count);
}

}  // namespace sard::kernels
#endif
