// The activations that can end a product or a convolution.

vec4 sigmoid(vec4 x) { return 1 / (1 + exp(-x)); }

vec4 clamp_or_nan(vec4 x, float low, float high) {
  return mix(min(max(x, low), high), x, is_nan(x));
}

vec4 hyperbolic_tangent(vec4 x) {
  const vec4 s = x * x;
  const vec4 near = x * (1 + s * (-1.0 / 3 + s * (2.0 / 15 + s * (-17.0 / 315 + s * 62 / 2835))));
  const vec4 far = sign(x) * (1 - 2 / (exp(2 * min(abs(x), 20)) + 1));
  return mix(mix(far, near, lessThan(abs(x), vec4(0.3))), x, is_nan(x));
}

// For x >= 0, by formula 7.1.26 of Abramowitz and Stegun.
vec4 complementary_erf(vec4 x) {
  const vec4 t = 1 / (1 + 0.3275911 * x);
  const vec4 high = 1.421413741 + t * (-1.453152027 + t * 1.061405429);
  return t * (0.254829592 + t * (-0.284496736 + t * high)) * exp(-x * x);
}

vec4 gelu(vec4 x) {
  const vec4 tail = 0.5 * complementary_erf(abs(x) * 0.70710678);
  return x * mix(1 - tail, tail, lessThan(x, vec4(0)));
}

vec4 activate(uint function, vec4 x, float alpha, float beta) {
  switch (function) {
    case kClamp: return clamp_or_nan(x, alpha, beta);
    case kLeakyRelu: return mix(x, alpha * x, lessThan(x, vec4(0)));
    case kSigmoid: return sigmoid(x);
    case kHardSigmoid: return clamp_or_nan(alpha * x + beta, 0, 1);
    case kHardSwish: return x * clamp(alpha * x + beta, 0, 1);
    case kSwish: return x * sigmoid(alpha * x);
    case kTanh: return hyperbolic_tangent(x);
    case kGelu: return gelu(x);
    case kGeluTanh: return x * sigmoid(1.59576912 * x * (1 + 0.044715 * x * x));
    default: return x;
  }
}
