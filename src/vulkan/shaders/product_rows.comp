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
  for (uint k = tile.begin + deep * 4; k < tile.end; k += kThreadsDeep * 4) {
    const mat4 right = mat4(load_right(tile, k, column), load_right(tile, k + 1, column),
                            load_right(tile, k + 2, column), load_right(tile, k + 3, column));
    [[unroll]] for (uint r = 0; r < kThreadRows; ++r)
      sums[r] += right * load_left(tile, own_rows[r], k);
  }
  [[unroll]] for (uint r = 0; r < kThreadRows; ++r) partial_sums[r * kGroupThreads + thread] = sums[r];
  barrier();
  if (deep >= kThreadRows) return;
  vec4 total = vec4(0);
  for (uint part = 0; part < kThreadsDeep; ++part)
    total += partial_sums[deep * kGroupThreads + part * kThreadsAcross + across];
  store(tile, total, tile.row + deep, column);
}
