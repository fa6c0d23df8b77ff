// Elementary functions. Vulkan's own are too coarse near their zeros, and undefined off their
// domains.

const float kPi = 3.14159265;
const float kLogOfTwo = 0.69314718;

// A device's own root of a square may miss the whole number. One step of Newton's method finds it.
float square_root(float x) {
  if (x < 0) return NAN;
  precise float root = sqrt(x);
  precise float better = fma(fma(-root, root, x), 0.5 / root, root);
  return is_finite(better) && root != 0 ? better : root;
}

// A device may divide with an error of 2.5 units in the last place, which Floor would magnify.
float divide(float a, float b) {
  precise float quotient = a / b;
  precise float better = fma(fma(-quotient, b, a), 1 / b, quotient);
  return is_finite(better) && quotient != 0 ? better : quotient;
}

float log1p_near_zero(float x) {
  const float t = x / (2 + x);
  const float s = t * t;
  return 2 * t * (1 + s * (1.0 / 3 + s * (0.2 + s / 7)));
}

float logarithm(float x) {
  if (x < 0) return NAN;
  if (!is_finite(x)) return x;
  if (x == 0) return -INFINITY;
  return abs(x - 1) < 0.25 ? log1p_near_zero(x - 1) : log(x);
}

float log1p(float x) { return abs(x) < 0.25 ? log1p_near_zero(x) : logarithm(1 + x); }

float expm1(float x) {
  const float high = 1.0 / 24 + x * (1.0 / 120 + x * (1.0 / 720 + x / 5040));
  return abs(x) < 0.3 ? x * (1 + x * (0.5 + x * (1.0 / 6 + x * high))) : exp(x) - 1;
}

float softplus(float x) { return is_nan(x) ? x : max(x, 0) + log1p(exp(-abs(x))); }

// Of a positive, finite base. Where the power is a float exactly, as 10^4 and 9^1.5 are, the
// exponential of a logarithm would miss it. The base is then a power of two, or else the exponent is
// a small multiple of 1/8, since 3^16 has more bits than a float.
float positive_power(float x, float y) {
  int scale;
  if (frexp(x, scale) == 0.5) {
    const float twos = (scale - 1) * y;
    if (floor(twos) == twos && twos >= -126 && twos <= 127) return ldexp(1.0, int(twos));
  }
  float base = x;
  float count = abs(y);
  [[unroll]] for (int roots = 0; roots < 3; ++roots) {
    if (floor(count) == count) break;
    base = square_root(base);
    count *= 2;
  }
  if (floor(count) != count || count >= 32) return exp(y * logarithm(x));
  precise float result = 1;
  [[unroll]] for (uint bit = 0; bit < 5; ++bit) {
    if ((uint(count) >> bit & 1) != 0) result *= base;
    base *= base;
  }
  return y < 0 ? divide(1, result) : result;
}

float power(float x, float y) {
  if (y == 0 || x == 1) return 1;
  if (is_nan(x) || is_nan(y)) return NAN;
  if (y == 1) return x;
  if (y == 2) return x * x;
  const bool whole = floor(y) == y;
  if (x < 0 && !whole && is_finite(x)) return NAN;
  const float magnitude = x == -1                  ? 1
                          : x != 0 && is_finite(x) ? positive_power(abs(x), y)
                          : (x == 0) == (y > 0)    ? 0
                                                   : INFINITY;
  return whole && is_finite(y) && 2 * floor(y / 2) != y ? with_sign_of(magnitude, x) : magnitude;
}

// The bits of 2 / pi, after a word for its whole part.
const uint kTwoOverPi[] = {0,           0xa2f9836eu, 0x4e441529u, 0xfc2757d1u,
                           0xf534ddc0u, 0xdb629599u, 0x3c439041u};

// Payne and Hanek's reduction: only 64 bits of 2 / pi bear on a large angle's place in the circle.
float reduce_large_angle(float x, out int quarter) {
  const uint first_bit = (magnitude_bits(x) >> 23) - 120;
  const uint word = first_bit / 32;
  const uint shift = first_bit % 32;
  const uvec2 window = uvec2(kTwoOverPi[word], kTwoOverPi[word + 1]) << shift |
                       uvec2(kTwoOverPi[word + 1], kTwoOverPi[word + 2]) >> 1 >> (31 - shift);
  const uint mantissa = floatBitsToUint(x) & 0x7fffffu | 0x800000u;
  uint high;
  uint low;
  umulExtended(mantissa, window.y, high, low);
  high += mantissa * window.x;  // two bits of quarter turns, and then their fraction
  quarter = int((high + (1u << 29)) >> 30);
  const float rest = ldexp(float(int(high << 2 | low >> 30)) + ldexp(float(low << 2), -32), -32);
  if (x < 0) quarter = -quarter & 3;
  return (x < 0 ? -rest : rest) * (kPi / 2);
}

// What is left of the angle without its nearest number of quarter turns, and that number modulo 4.
float reduce_angle(float x, out int quarter) {
  if (abs(x) >= 8192) return reduce_large_angle(x, quarter);
  const float turns = roundEven(x * (2 / kPi));
  quarter = int(turns) & 3;
  // A quarter turn comes off in three parts, whose multiples are exact.
  precise float rest =
      x - turns * 1.5703125 - turns * 4.837512969970703e-4 - turns * 7.549789954891882e-8;
  return rest;
}

// The sine and the cosine.
vec2 circular(float x) {
  if (!is_finite(x)) return vec2(NAN);
  int quarter;
  const float r = reduce_angle(x, quarter);
  const float s = r * r;
  const float sine = r * (1 + s * (-1.0 / 6 + s * (1.0 / 120 + s * (-1.0 / 5040 + s / 362880))));
  const float cosine = 1 + s * (-0.5 + s * (1.0 / 24 + s * (-1.0 / 720 + s / 40320)));
  const vec2 turned = (quarter & 1) != 0 ? vec2(cosine, -sine) : vec2(sine, cosine);
  return quarter >= 2 ? -turned : turned;
}

float tangent(float x) {
  const vec2 both = circular(x);
  return both.x / both.y;
}

float arc_tangent(float x) {
  const float a = abs(x);
  const float base = a > 2.41421356 ? kPi / 2 : a > 0.41421356 ? kPi / 4 : 0;
  const float t = a > 2.41421356 ? -1 / a : a > 0.41421356 ? (a - 1) / (a + 1) : a;
  float series = 0;
  [[unroll]] for (int odd = 15; odd > 0; odd -= 2) series = 1.0 / odd - t * t * series;
  return with_sign_of(base + t * series, x);
}

float half_exp(float x) {
  precise float root = exp(x / 2);
  precise float result = 0.5 * root * root;
  return result;
}

float hyperbolic_sine(float x) {
  const float e = expm1(abs(x));
  return with_sign_of(abs(x) > 10 ? half_exp(abs(x)) : 0.5 * (e + e / (e + 1)), x);
}

float area_sine(float x) {
  const float a = abs(x);
  const float near = log1p(a + a * a / (1 + sqrt(1 + a * a)));
  return with_sign_of(a > 1e6 ? logarithm(a) + kLogOfTwo : near, x);
}

float area_cosine(float x) {
  if (x < 1) return NAN;
  const float t = x - 1;
  return x > 1e6 ? logarithm(x) + kLogOfTwo : log1p(t + sqrt(t * (t + 2)));
}

float area_tangent(float x) {
  const float a = abs(x);
  return a > 1 ? NAN : with_sign_of(0.5 * log1p(2 * a / (1 - a)), x);
}

// To the nearest float16, with ties to even, which packHalf2x16 does not promise.
float round_to_half(float x) {
  const uint bits = magnitude_bits(x);
  if (bits >= 0x477ff000u) return is_nan(x) ? x : with_sign_of(INFINITY, x);
  if (bits < 0x38800000u) return with_sign_of(ldexp(roundEven(ldexp(abs(x), 24)), -24), x);
  return with_sign_of(uintBitsToFloat((bits + 0xfffu + (bits >> 13 & 1)) & ~0x1fffu), x);
}
