// softmax(scale * Q * K' + mask) * V for a few queries of one head, 64 keys at a time, so that the
// matrix of scores never exists. A thread has one key while scoring, and then one output column in
// every 64.
#include "activations.glsl"

const uint kThreads = 64;
layout(local_size_x = kThreads) in;

layout(constant_id = 0) const uint kRows = 1;  // at most 16
layout(constant_id = 1) const uint kDepth = 4;
layout(constant_id = 2) const uint kValueDepth = 4;  // at most 256
layout(constant_id = 3) const bool kVectorKeys = false;
layout(constant_id = 4) const bool kHasMask = false;
layout(constant_id = 5) const bool kHasSelection = false;  // Where it is 0, so is the score.
layout(constant_id = 6) const bool kZeroesNanRows = false;
// As in the attention operators: a hidden key is no term, and a query that sees none gives zeros.
layout(constant_id = 7) const bool kExcludes = false;
layout(constant_id = 8) const bool kBoolMask = false;
layout(constant_id = 9) const bool kHasLastKeys = false;  // in place of a selection
layout(constant_id = 10) const int kKeysBefore = -1;      // that a query sees; -1 for all
layout(constant_id = 11) const int kKeysAfter = -1;
layout(constant_id = 12) const float kCap = 0;

const uint kDepthVectors = (kDepth + 3) / 4;
const uint kOwnColumns = (kValueDepth + kThreads - 1) / kThreads;

// Strides are along [batch, head, row, column].
layout(push_constant) uniform Parameters {
  uvec4 y_strides;
  uvec4 q_strides;
  uvec4 k_strides;
  uvec4 v_strides;
  uvec4 mask_strides;
  uvec4 selection_strides;
  uint batches;
  uint heads;
  uint queries;
  uint most_keys;
  uint group;  // neighbouring heads that share their keys and values
  float scale;
  int given_position;  // of the first query; if negative, the last query stands at the last key
};

layout(binding = 0) writeonly buffer Output { float y[]; };
layout(binding = 1) readonly buffer Queries { float q[]; };
layout(binding = 2) readonly buffer Keys { float k[]; };
layout(binding = 2) readonly buffer KeyVectors { vec4 k4[]; };
layout(binding = 3) readonly buffer Values { float v[]; };
layout(binding = 4) readonly buffer Mask { float mask[]; };
layout(binding = 5) readonly buffer Selection { uint selection[]; };
layout(binding = 4) readonly buffer BoolMask { uint is_seen[]; };
layout(binding = 5) readonly buffer LastKeys { int last_keys[]; };

shared vec4 query_tile[kRows * kDepthVectors];
shared float score_tile[kRows][kThreads + 1];  // The odd length spreads a column over the banks.
shared vec4 weight_tile[kRows][kThreads / 4];
shared float corrections[kRows];

uint batch;
uint head;
uint key_head;
uint first_query;
uint keys;     // up to the last that these queries see
int position;  // of the first query

uint offset(uvec4 strides, uint row, uint column) {
  return batch * strides.x + head * strides.y + row * strides.z + column * strides.w;
}

uint key_offset(uvec4 strides, uint key, uint column) {
  return batch * strides.x + key_head * strides.y + key * strides.z + column * strides.w;
}

uint query_of(uint row) { return min(first_query + row, queries - 1); }

void load_queries() {
  for (uint at = gl_LocalInvocationID.x; at < kRows * kDepthVectors; at += kThreads) {
    vec4 values = vec4(0);
    [[unroll]] for (uint part = 0; part < 4; ++part) {
      const uint column = at % kDepthVectors * 4 + part;
      if (column < kDepth) values[part] = q[offset(q_strides, query_of(at / kDepthVectors), column)];
    }
    query_tile[at] = values;
  }
}

vec4 load_key(uint key, uint column) {
  if (kVectorKeys) return k4[key_offset(k_strides, key, column) / 4];
  vec4 values = vec4(0);
  [[unroll]] for (uint part = 0; part < 4; ++part) {
    if (column + part < kDepth) values[part] = k[key_offset(k_strides, key, column + part)];
  }
  return values;
}

#ifdef MATRICES
// A product of 16 by 64 and 64 by 64, or of fewer steps. There are 16 queries.
const uint kHalfStride = kThreads / 4 + kRowPadding;
const uint kResultStride = kThreads + 4;
shared f16vec4 left_halves[16 * kHalfStride];
shared f16vec4 right_halves[kThreads * kHalfStride];
shared float results[16 * kResultStride];
shared bool meets_flawed_value;

// `transposed` must be a literal.
void multiply_halves(uint steps, bool transposed) {
  const uint across = kThreads / kMatrixColumns;
  barrier();
  for (uint index = gl_SubgroupID; index < 16 / kMatrixRows * across; index += kThreads / kSubgroupThreads) {
    const uint row = index / across * kMatrixRows;
    const uint column = index % across * kMatrixColumns;
    SUM_MATRIX sum = SUM_MATRIX(0.0);
    for (uint step = 0; step < steps; step += kMatrixDepth) {
      LEFT_MATRIX left;
      RIGHT_MATRIX right;
      coopMatLoad(left, left_halves, row * kHalfStride + step / 4, kHalfStride, kByRows);
      if (transposed) {
        coopMatLoad(right, right_halves, column * kHalfStride + step / 4, kHalfStride, kByColumns);
      } else {
        coopMatLoad(right, right_halves, step * kHalfStride + column / 4, kHalfStride, kByRows);
      }
      sum = coopMatMulAdd(left, right, sum);
    }
    coopMatStore(sum, results, row * kResultStride + column, kResultStride, kByRows);
  }
  barrier();
}

void multiply_keys(uint first_key, inout float scores[16]) {
  const uint thread = gl_LocalInvocationID.x;
  const uint vector = thread % 16;
  for (uint first = 0; first < kDepthVectors; first += 16) {
    const bool is_inside = first + vector < kDepthVectors;
    for (uint row = thread / 16; row < kThreads; row += 4) {
      const vec4 key = is_inside ? load_key(min(first_key + row, keys - 1), 4 * (first + vector)) : vec4(0);
      right_halves[row * kHalfStride + vector] = f16vec4(key);
      if (row < 16)
        left_halves[row * kHalfStride + vector] = f16vec4(is_inside ? query_tile[row * kDepthVectors + first + vector] : vec4(0));
    }
    multiply_halves(min(kThreads, 4 * (kDepthVectors - first)), true);
    [[unroll]] for (uint row = 0; row < 16; ++row) scores[row] += results[row * kResultStride + thread];
  }
}
#else
void multiply_keys(uint first_key, inout float scores[16]) {
  const uint key = min(first_key + gl_LocalInvocationID.x, keys - 1);
  [[dont_unroll]] for (uint at = 0; at < kDepthVectors; ++at) {
    const vec4 values = load_key(key, 4 * at);
    [[unroll]] for (uint row = 0; row < kRows; ++row)
      scores[row] += dot(values, query_tile[row * kDepthVectors + at]);
  }
}
#endif

void score(uint first_key) {
  const uint thread = gl_LocalInvocationID.x;
  const uint key = min(first_key + thread, keys - 1);
  float scores[16];
  [[unroll]] for (uint row = 0; row < 16; ++row) scores[row] = 0;
  multiply_keys(first_key, scores);
  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    const uint at = offset(mask_strides, query_of(row), key);
    const float shift = !kHasMask ? 0 : !kBoolMask ? mask[at] : is_seen[at] != 0 ? 0 : -INFINITY;
    const bool kept = !kHasSelection || selection[offset(selection_strides, query_of(row), key)] != 0;
    const int ahead = int(key) - position - int(query_of(row));
    const bool hidden = key != first_key + thread || (kKeysAfter >= 0 && ahead > kKeysAfter) ||
                        (kKeysBefore >= 0 && -ahead > kKeysBefore) ||
                        (kExcludes && floatBitsToUint(shift) == floatBitsToUint(-INFINITY));
    float scaled = kept ? scores[row] * scale : 0;
    if (kCap > 0) scaled = kCap * hyperbolic_tangent(vec4(scaled / kCap)).x;
    score_tile[row][thread] = hidden ? -INFINITY : scaled + shift;
  }
}

// Four threads share each row. All four follow its peak, and each has a part of its total.
void weigh(inout float peak, inout float total) {
  const uint row = gl_LocalInvocationID.x % 16;
  const uint quarter = gl_LocalInvocationID.x / 16;
  if (row >= kRows) return;
  const float old_peak = peak;
  [[dont_unroll]] for (uint at = 0; at < kThreads; ++at) peak = max(peak, score_tile[row][at]);
  const float correction = exp(old_peak - peak);
  total *= correction;
  [[dont_unroll]] for (uint at = quarter; at < kThreads / 4; at += 4) {
    const vec4 scores = vec4(score_tile[row][4 * at], score_tile[row][4 * at + 1],
                             score_tile[row][4 * at + 2], score_tile[row][4 * at + 3]);
    const vec4 weights = exp(scores - peak);
    weight_tile[row][at] = weights;
    total += dot(weights, vec4(1));
  }
  if (quarter == 0) corrections[row] = correction;
}

float sums[16][4];
bool has_flawed_value[4];  // in each of the thread's columns: NaN or infinity, which no weight silences

#ifdef MATRICES
// Does nothing, and says so, if float16 does not hold one of the values: a weight of zero would not
// silence it.
bool try_mixing_halves(uint first_key) {
  const uint thread = gl_LocalInvocationID.x;
  const uint vector = thread % 16;
  float mixed[16][4];
  [[unroll]] for (uint own = 0; own < kOwnColumns; ++own) {
    for (uint row = thread / 16; row < kThreads; row += 4) {
      vec4 values = vec4(0);
      [[unroll]] for (uint part = 0; part < 4; ++part) {
        const uint column = own * kThreads + 4 * vector + part;
        if (first_key + row < keys && column < kValueDepth) values[part] = v[key_offset(v_strides, first_key + row, column)];
        if (magnitude_bits(values[part]) > floatBitsToUint(65504.0)) meets_flawed_value = true;
      }
      right_halves[row * kHalfStride + vector] = f16vec4(values);
      if (row < 16) left_halves[row * kHalfStride + vector] = f16vec4(weight_tile[row][vector]);
    }
    multiply_halves(min(kThreads, keys - first_key), false);
    [[unroll]] for (uint row = 0; row < 16; ++row) mixed[row][own] = results[row * kResultStride + thread];
  }
  if (meets_flawed_value) return false;
  [[unroll]] for (uint row = 0; row < 16; ++row) {
    [[unroll]] for (uint own = 0; own < kOwnColumns; ++own) sums[row][own] += mixed[row][own];
  }
  return true;
}
#endif

void mix_values(uint first_key) {
  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    [[unroll]] for (uint own = 0; own < kOwnColumns; ++own) sums[row][own] *= corrections[row];
  }
#ifdef MATRICES
  if (try_mixing_halves(first_key)) return;
#endif
  const uint quads = ceil_div(min(kThreads, keys - first_key), 4);
  for (uint quad = 0; quad < quads; ++quad) {
    vec4 values[4];
    [[unroll]] for (uint own = 0; own < kOwnColumns; ++own) {
      const uint column = own * kThreads + gl_LocalInvocationID.x;
      [[unroll]] for (uint part = 0; part < 4; ++part) {
        const uint key = first_key + 4 * quad + part;
        values[own][part] = key < keys && column < kValueDepth ? v[key_offset(v_strides, key, column)] : 0;
        if (kZeroesNanRows && !is_finite(values[own][part])) has_flawed_value[own] = true;
      }
    }
    [[unroll]] for (uint row = 0; row < kRows; ++row) {
      const vec4 weights = weight_tile[row][quad];
      [[unroll]] for (uint own = 0; own < kOwnColumns; ++own)
        sums[row][own] += dot(weights, kExcludes ? mix(values[own], vec4(0), equal(weights, vec4(0))) : values[own]);
    }
  }
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  batch = group_index();
  first_query = peel(batch, ceil_div(queries, kRows)) * kRows;
  head = peel(batch, heads);
  key_head = head / group;
  if (batch >= batches) return;
  const int length = kHasLastKeys ? clamp(last_keys[batch], -1, 0x3fffffff) + 1 : int(most_keys);
  position = given_position >= 0 ? given_position : length - int(queries);
  int end = min(length, int(most_keys));
  if (kKeysAfter >= 0) end = clamp(position + int(query_of(kRows - 1)) + kKeysAfter + 1, 0, end);
  keys = end;
  const uint begin = kKeysBefore >= 0 ? max(position + int(first_query) - kKeysBefore, 0) : 0;
  load_queries();
#ifdef MATRICES
  if (thread == 0) meets_flawed_value = false;
#endif
  [[unroll]] for (uint row = 0; row < kRows; ++row) sums[row] = float[4](0, 0, 0, 0);
  has_flawed_value = bool[4](false, false, false, false);
  float peak = -3.40282347e38;  // finite, so that keys that are all masked out weigh zero
  float total = 0;
  barrier();
  for (uint first_key = begin; first_key < keys; first_key += kThreads) {
    score(first_key);
    barrier();
    weigh(peak, total);
    barrier();
    mix_values(first_key);
  }

  if (thread % 16 < kRows) score_tile[thread % 16][thread / 16] = total;
  barrier();
  [[unroll]] for (uint row = 0; row < kRows; ++row) {
    const float sum = score_tile[row][0] + score_tile[row][1] + score_tile[row][2] + score_tile[row][3];
    const bool undefined = is_nan(sum) || sum == 0;
    [[unroll]] for (uint own = 0; own < kOwnColumns; ++own) {
      const uint column = own * kThreads + thread;
      const float instead = (kZeroesNanRows && !has_flawed_value[own]) || keys == 0 || (kExcludes && !is_nan(sum)) ? 0 : NAN;
      if (first_query + row < queries && column < kValueDepth)
        y[offset(y_strides, first_query + row, column)] = undefined ? instead : sums[row][own] / sum;
    }
  }
}
