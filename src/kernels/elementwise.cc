#include "kernels/elementwise.h"

#include <array>
#include <cmath>

#define SARD_KERNEL_FILE "kernels/elementwise.cc"
#include "kernels/simd.h"

#include "kernels/float_loops-inl.h"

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
