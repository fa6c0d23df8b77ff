// 64-bit integers as two words, the low one first, so that no device needs the type itself.

uvec2 widen(uint word) { return uvec2(word, int(word) >> 31); }
uvec2 from_bool(bool value) { return uvec2(value ? 1 : 0, 0); }
bool is_negative(uvec2 a) { return int(a.y) < 0; }

uvec2 add(uvec2 a, uvec2 b) {
  const uint low = a.x + b.x;
  return uvec2(low, a.y + b.y + (low < a.x ? 1 : 0));
}

uvec2 negate(uvec2 a) { return add(~a, uvec2(1, 0)); }

uvec2 multiply(uvec2 a, uvec2 b) {
  uint high;
  uint low;
  umulExtended(a.x, b.x, high, low);
  return uvec2(low, high + a.x * b.y + a.y * b.x);
}

bool less(uvec2 a, uvec2 b) { return a.y == b.y ? a.x < b.x : int(a.y) < int(b.y); }

float integer_to_float(uvec2 a) {
  const uvec2 size = is_negative(a) ? negate(a) : a;
  const int shift = findMSB(size.y) + 1;
  uint top = size.x;
  if (shift > 0) {
    // The lowest bit stands for all that are shifted out, so that there is only one rounding.
    const uint lost = size.x << (32 - shift);
    top = size.y << (32 - shift) | size.x >> 1 >> (shift - 1) | (lost != 0 ? 1 : 0);
  }
  return ldexp(float(top), shift) * (is_negative(a) ? -1 : 1);
}

// These two drop the fraction and stop at the type's limits. NaN gives 0.
uvec2 float_to_int32(float x) {
  if (is_nan(x)) return uvec2(0);
  return widen(abs(x) < 2147483648.0 ? uint(int(x)) : x > 0 ? 0x7fffffffu : 0x80000000u);
}

uvec2 float_to_int64(float x) {
  if (is_nan(x)) return uvec2(0);
  if (abs(x) >= 9223372036854775808.0)
    return x > 0 ? uvec2(0xffffffffu, 0x7fffffffu) : uvec2(0, 0x80000000u);
  const float high = floor(abs(x) * (1 / 4294967296.0));
  const uvec2 size = uvec2(abs(x) - high * 4294967296.0, high);
  return x < 0 ? negate(size) : size;
}
