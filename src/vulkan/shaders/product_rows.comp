#version 450
// The product for up to four rows, which is bound by reading the right side. Threads share out the
// depth as well as the columns.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "product.glsl"

const uint kThreadsAcross = 16;
const uint kThreadsDeep = 8;

shared vec4 partial_sums[kThreadRows * kGroupThreads];

void main() {
  const Tile tile = find_tile(kThreadRows, 4 * kThreadsAcross);
  if (tile.batch >= batches) return;
  const uint thread = gl_LocalInvocationID.x;
  const uint across = thread % kThreadsAcross;
  const uint deep = thread / kThreadsAcross;
  const uint column = tile.column + across * 4;
  Row own_rows[4];
  vec4 sums[4];
  [[unroll]] for (uint r = 0; r < kThreadRows; ++r) {
    own_rows[r] = find_row(tile, tile.row + r);
    sums[r] = vec4(0);
  }
  const uint step = kLevelsRight ? kWordLevels : 4;
  for (uint k = tile.begin + deep * step; k < tile.end && column < columns; k += kThreadsDeep * step) {
    const uvec4 words = kLevelsRight ? load_levels(k, column) : uvec4(0);
    const vec4 zeros = kLevelsRight ? load_zero_points(k, column) : vec4(0);
    const vec4 scales = kLevelsRight ? load_scales(k, column) : vec4(1);
    [[unroll]] for (uint first = 0; first < step; first += 4) {
      mat4 right;
      [[unroll]] for (uint part = 0; part < 4; ++part) {
        right[part] = kLevelsRight ? levels_at(words, first + part) - zeros
                                   : load_right(tile, k + part, column);
      }
      [[unroll]] for (uint r = 0; r < kThreadRows; ++r)
        sums[r] += right * load_left(tile, own_rows[r], k + first) * scales;
    }
  }
  [[unroll]] for (uint r = 0; r < kThreadRows; ++r) partial_sums[r * kGroupThreads + thread] = sums[r];
  barrier();
  if (deep >= kThreadRows) return;
  vec4 total = vec4(0);
  for (uint part = 0; part < kThreadsDeep; ++part)
    total += partial_sums[deep * kGroupThreads + part * kThreadsAcross + across];
  store(tile, total, tile.row + deep, column);
}
