#version 450
// A short program of elementwise steps on broadcast inputs. The program is in the specialization
// constants, so the driver compiles it to straight code.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "activations.glsl"
#include "elementary.glsl"
#include "integers.glsl"

layout(local_size_x = kGroupThreads) in;

layout(constant_id = 0) const uint kRank = 1;
layout(constant_id = 1) const uint kInputs = 1;
layout(constant_id = 2) const uint kWideInputs = 0;  // a mask of those with two words an element
layout(constant_id = 3) const bool kWideOutput = false;
layout(constant_id = 4) const uint kSteps = 1;

// `code` is four bytes: the function and three registers.
#define STEP_CONSTANTS(n)                                  \
  layout(constant_id = 5 + 4 * n) const uint kCode##n = 0; \
  layout(constant_id = 6 + 4 * n) const float kAlpha##n = 0; \
  layout(constant_id = 7 + 4 * n) const float kBeta##n = 0;  \
  layout(constant_id = 8 + 4 * n) const float kGamma##n = 0;
STEP_CONSTANTS(0) STEP_CONSTANTS(1) STEP_CONSTANTS(2) STEP_CONSTANTS(3)
STEP_CONSTANTS(4) STEP_CONSTANTS(5) STEP_CONSTANTS(6) STEP_CONSTANTS(7)
#define OF_STEP(k, n) \
  (n < 4 ? (n < 2 ? (n < 1 ? k##0 : k##1) : n < 3 ? k##2 : k##3) \
         : (n < 6 ? (n < 5 ? k##4 : k##5) : n < 7 ? k##6 : k##7))

// Axes are listed innermost first.
layout(push_constant) uniform Parameters {
  uint count;
  uint sizes[kElementwiseAxes];
  uint strides[kElementwiseInputs][kElementwiseAxes];
};

layout(binding = 0) writeonly buffer Output { uint y[]; };
#define INPUT_BINDING(n) layout(binding = 1 + n) readonly buffer Input##n { uint x##n[]; };
INPUT_BINDING(0) INPUT_BINDING(1) INPUT_BINDING(2) INPUT_BINDING(3) INPUT_BINDING(4)

float error_function(float x) {
  const float s = x * x;
  const float high = 0.1 + s * (-1.0 / 42 + s * (1.0 / 216 - s / 1320));
  const float near = 1.12837917 * x * (1 + s * (-1.0 / 3 + s * high));
  return abs(x) < 0.5 ? near : with_sign_of(1 - complementary_erf(vec4(abs(x))).x, x);
}

float on_floats(uint function, float a, float b, float alpha, float beta, float gamma) {
  switch (function) {
    case kAbs: return abs(a);
    case kNegate: return -a;
    case kSquare: return a * a;
    case kCube: return a * a * a;
    case kSqrt: return square_root(a);
    case kReciprocal: return divide(1, a);
    case kFloor: return floor(a);
    case kCeil: return ceil(a);
    case kRound: return roundEven(a);
    case kSign: return is_nan(a) || a == 0 ? a : with_sign_of(1, a);
    case kExp: return exp(a);
    case kExpm1: return expm1(a);
    case kLog: return logarithm(a);
    case kLog1p: return log1p(a);
    case kErf: return error_function(a);
    case kSin: return circular(a).x;
    case kCos: return circular(a).y;
    case kTan: return tangent(a);
    case kAsin: return arc_tangent(a / square_root((1 - a) * (1 + a)));
    case kAcos: return abs(a) > 1 ? NAN : 2 * arc_tangent(sqrt((1 - a) / (1 + a)));
    case kAtan: return arc_tangent(a);
    case kSinh: return hyperbolic_sine(a);
    case kCosh: return half_exp(a) + half_exp(-a);
    case kAsinh: return area_sine(a);
    case kAcosh: return area_cosine(a);
    case kAtanh: return area_tangent(a);
    case kSoftplus: return softplus(a);
    case kMish: return a * hyperbolic_tangent(vec4(softplus(a))).x;
    case kSoftsign: return a / (1 + abs(a));
    case kExponentialUnit: return a > 0 ? alpha * a : beta * expm1(a * gamma);
    case kThreshold: return a > alpha && !is_nan(a) ? a : 0;
    case kShrink: return is_nan(a) ? 0 : a < -beta ? a + alpha : a > beta ? a - alpha : 0;
    case kAffine: return alpha * a + beta;
    case kDivideByAlpha: return divide(a, alpha);
    case kRoundToHalf: return round_to_half(a);
    case kAdd: return a + b;
    case kSubtract: return a - b;
    case kMultiply: return a * b;
    case kDivide: return divide(a, b);
    case kMinimum: return is_nan(a) || is_nan(b) ? NAN : min(a, b);
    case kMaximum: return is_nan(a) || is_nan(b) ? NAN : max(a, b);
    case kRectify: return a < 0 ? a * b : a;
    case kPower: return power(a, b);
    default: return activate(function, vec4(a), alpha, beta).x;
  }
}

uvec2 apply(uint function, uvec2 a, uvec2 b, uvec2 c, float alpha, float beta, float gamma) {
  const float left = uintBitsToFloat(a.x);
  const float right = uintBitsToFloat(b.x);
  if (function < kFirstMixed)
    return uvec2(floatBitsToUint(on_floats(function, left, right, alpha, beta, gamma)), 0);
  const bool ordered = !is_nan(left) && !is_nan(right);
  switch (function) {
    case kFloatEqual: return from_bool(ordered && left == right);
    case kFloatLess: return from_bool(ordered && left < right);
    case kFloatLessOrEqual: return from_bool(ordered && left <= right);
    case kIsNan: return from_bool(is_nan(left));
    case kIsInfinite:
      return from_bool((alpha != 0 && a.x == 0x7f800000u) || (beta != 0 && a.x == 0xff800000u));
    case kFloatToBool: return from_bool(magnitude_bits(left) != 0);
    case kFloatToInt32: return float_to_int32(left);
    case kFloatToInt64: return float_to_int64(left);
    case kIntegerToFloat: return uvec2(floatBitsToUint(integer_to_float(a)), 0);
    case kIntegerToBool: return from_bool(a != uvec2(0));
    case kWrapToInt8: return widen(int(a.x << 24) >> 24);
    case kWrapToUint8: return uvec2(a.x & 255, 0);
    case kIntegerAdd: return add(a, b);
    case kIntegerSubtract: return add(a, negate(b));
    case kIntegerMultiply: return multiply(a, b);
    case kIntegerMinimum: return less(b, a) ? b : a;
    case kIntegerMaximum: return less(a, b) ? b : a;
    case kIntegerNegate: return negate(a);
    case kIntegerAbs: return is_negative(a) ? negate(a) : a;
    case kIntegerSign: return is_negative(a) ? uvec2(~0u) : from_bool(a != uvec2(0));
    case kIntegerEqual: return from_bool(a == b);
    case kIntegerLess: return from_bool(less(a, b));
    case kIntegerLessOrEqual: return from_bool(!less(b, a));
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    case kNot: return from_bool(a.x == 0);
    case kComplement: return ~a;
    case kSelect: return a.x != 0 ? b : c;
    default: return a;
  }
}

void main() {
  const uint index = thread_index();
  if (index >= count) return;
  uint at[kElementwiseInputs] = {0, 0, 0, 0, 0};
  uint rest = index;
  [[unroll]] for (uint axis = 0; axis < kRank; ++axis) {
    const uint coordinate = axis + 1 < kRank ? peel(rest, sizes[axis]) : rest;
    [[unroll]] for (uint n = 0; n < kInputs; ++n) at[n] += coordinate * strides[n][axis];
  }

  uvec2 registers[kElementwiseInputs + kElementwiseSteps];
#define LOAD(n)                                                                            \
  if (n < kInputs) {                                                                       \
    registers[n] = (kWideInputs >> n & 1) != 0 ? uvec2(x##n[2 * at[n]], x##n[2 * at[n] + 1]) \
                                               : widen(x##n[at[n]]);                       \
  }
  LOAD(0) LOAD(1) LOAD(2) LOAD(3) LOAD(4)

  uvec2 result;
  [[unroll]] for (uint n = 0; n < kSteps; ++n) {
    const uint code = OF_STEP(kCode, n);
    result = apply(code & 255, registers[code >> 8 & 255], registers[code >> 16 & 255],
                   registers[code >> 24], OF_STEP(kAlpha, n), OF_STEP(kBeta, n),
                   OF_STEP(kGamma, n));
    registers[kElementwiseInputs + n] = result;
  }

  if (kWideOutput) {
    y[2 * index] = result.x;
    y[2 * index + 1] = result.y;
  } else {
    y[index] = result.x;
  }
}
