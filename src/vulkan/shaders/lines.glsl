// Work along lines of a tensor. A workgroup takes kColumns neighbouring lines, with kLanes threads
// on each. Nothing here depends on the size of a subgroup.
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint kColumns = 1;
layout(constant_id = 2) const uint kLanes = 1;

layout(push_constant) uniform Parameters {
  uint lines;
  uint line_length;
  uint inner;
  float number;  // a reduction's divisor, or a normalization's epsilon
  // A normalization's scale and bias change every `plane` elements, and repeat every `groups` lines.
  uint plane;
  uint groups;
};

layout(binding = 1) readonly buffer Input { float x[]; };

shared uint partial_results[kGroupThreads];

uint lane;
uint line;
uint line_start;
bool is_surplus;  // Such a thread repeats the last line, since it must reach the barriers.

void find_line() {
  lane = gl_LocalInvocationID.x / kColumns;
  line = group_index() * kColumns + gl_LocalInvocationID.x % kColumns;
  is_surplus = line >= lines;
  line = min(line, lines - 1);
  line_start = line / inner * line_length * inner + line % inner;
}

#define FOR_OWN_PLACES(at) for (uint at = lane; at < line_length; at += kLanes)

float element(uint at) { return x[line_start + at * inner]; }

// For sums and products the words are floats, and for maxima they are signed integers.
uint merge(uint fold, uint a, uint b) {
  if (fold == kFoldMaximum) return max(int(a), int(b));
  const vec2 both = uintBitsToFloat(uvec2(a, b));
  return floatBitsToUint(fold == kFoldSum ? both.x + both.y : both.x * both.y);
}

uint across_lanes(uint fold, uint value) {
  if (kLanes == 1) return value;
  barrier();
  if (kColumns == 1) {
    const float number = uintBitsToFloat(value);
    if (fold == kFoldMaximum) value = subgroupMax(int(value));
    if (fold == kFoldSum) value = floatBitsToUint(subgroupAdd(number));
    if (fold == kFoldProduct) value = floatBitsToUint(subgroupMul(number));
    if (subgroupElect()) partial_results[gl_SubgroupID] = value;
  } else {
    partial_results[gl_LocalInvocationID.x] = value;
  }
  barrier();
  const uint column = gl_LocalInvocationID.x % kColumns;
  const uint parts = kColumns == 1 ? gl_NumSubgroups : kLanes;
  uint result = partial_results[column];
  for (uint part = 1; part < parts; ++part)
    result = merge(fold, result, partial_results[part * kColumns + column]);
  return result;
}

float sum_across_lanes(float value) {
  return uintBitsToFloat(across_lanes(kFoldSum, floatBitsToUint(value)));
}

// Integers in the order of the floats, with both zeros alike and NaN above all.
int order_key(float value) {
  const int magnitude = int(magnitude_bits(value));
  return is_nan(value) ? 0x7fc00000 : floatBitsToInt(value) < 0 ? -magnitude : magnitude;
}

float from_order_key(int key) { return with_sign_of(intBitsToFloat(abs(key)), intBitsToFloat(key)); }

// The key of the line's largest element, after multiplying by `direction`.
int peak_key(float direction) {
  int key = order_key(-INFINITY);
  FOR_OWN_PLACES(at) key = max(key, order_key(direction * element(at)));
  return int(across_lanes(kFoldMaximum, key));
}

// The sum of exp(element - peak), less one peak's 1, which would round the smallest shares away.
float exponentials_besides(float peak) {
  float ties = 0;
  float others = 0;
  FOR_OWN_PLACES(at) {
    const float shifted = element(at) - peak;
    const bool is_tie = magnitude_bits(shifted) == 0;
    ties += is_tie ? 1 : 0;
    others += is_tie ? 0 : exp(shifted);
  }
  precise float sum = (sum_across_lanes(ties) - 1) + sum_across_lanes(others);
  return sum;
}
