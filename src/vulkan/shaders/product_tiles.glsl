// The tiled product. Sixteen steps of the depth at a time go through shared memory, while the next
// sixteen are on their way to registers. VECTOR is the type that they are multiplied in.
#include "product.glsl"

const uint kThreadsAcross = 16;
const uint kThreadsDown = 8;
const uint kTileRows = kThreadsDown * kThreadRows;
const uint kTileVectors = kThreadsAcross * kThreadVectors;
const uint kTileDepth = 16;
const uint kLeftLoads = kThreadRows / 4;
const uint kRightLoads = kThreadVectors * 2;

shared VECTOR left_tile[kTileRows * (kTileDepth / 4)];
shared VECTOR right_tile[kTileDepth * kTileVectors];

Row own_rows[2];
vec4 next_left[2];
vec4 next_right[4];
vec4 sums[8][2];

#define FOR_OWN_SUMS(r, v)                          \
  [[unroll]] for (uint r = 0; r < kThreadRows; ++r) \
  [[unroll]] for (uint v = 0; v < kThreadVectors; ++v)

void fetch(Tile tile, uint k) {
  const uint thread = gl_LocalInvocationID.x;
  [[unroll]] for (uint load = 0; load < kLeftLoads; ++load)
    next_left[load] = load_left(tile, own_rows[load], k + thread % 4 * 4);
  [[unroll]] for (uint load = 0; load < kRightLoads; ++load) {
    const uint at = load * kGroupThreads + thread;
    next_right[load] = load_right(tile, k + at / kTileVectors, tile.column + at % kTileVectors * 4);
  }
}

void publish() {
  const uint thread = gl_LocalInvocationID.x;
  [[unroll]] for (uint load = 0; load < kLeftLoads; ++load)
    left_tile[load * kGroupThreads + thread] = VECTOR(next_left[load]);
  [[unroll]] for (uint load = 0; load < kRightLoads; ++load)
    right_tile[load * kGroupThreads + thread] = VECTOR(next_right[load]);
}

// A thread's rows and columns are spread over the tile, so that neighbours read different banks.
void accumulate(uint down, uint across) {
  VECTOR running[8][2];
  FOR_OWN_SUMS(r, v) running[r][v] = VECTOR(kHalves ? vec4(0) : sums[r][v]);
  for (uint quad = 0; quad < kTileDepth / 4; ++quad) {
    VECTOR right[2][4];
    [[unroll]] for (uint v = 0; v < kThreadVectors; ++v) {
      [[unroll]] for (uint k = 0; k < 4; ++k)
        right[v][k] = right_tile[(quad * 4 + k) * kTileVectors + v * kThreadsAcross + across];
    }
    [[unroll]] for (uint r = 0; r < kThreadRows; ++r) {
      const VECTOR left = left_tile[(r * kThreadsDown + down) * (kTileDepth / 4) + quad];
      [[unroll]] for (uint v = 0; v < kThreadVectors; ++v) {
        [[unroll]] for (uint k = 0; k < 4; ++k)
          running[r][v] = fma(VECTOR(left[k]), right[v][k], running[r][v]);
      }
    }
  }
  FOR_OWN_SUMS(r, v) sums[r][v] = kHalves ? sums[r][v] + vec4(running[r][v]) : vec4(running[r][v]);
}

void main() {
  const Tile tile = find_tile(kTileRows, 4 * kTileVectors);
  if (tile.batch >= batches) return;
  const uint thread = gl_LocalInvocationID.x;
  const uint down = thread / kThreadsAcross;
  const uint across = thread % kThreadsAcross;
  [[unroll]] for (uint load = 0; load < kLeftLoads; ++load)
    own_rows[load] = find_row(tile, tile.row + (load * kGroupThreads + thread) / 4);
  FOR_OWN_SUMS(r, v) sums[r][v] = vec4(0);

  fetch(tile, tile.begin);
  for (uint k = tile.begin; k < tile.end; k += kTileDepth) {
    publish();
    barrier();
    fetch(tile, k + kTileDepth);
    accumulate(down, across);
    barrier();
  }

  FOR_OWN_SUMS(r, v) {
    store(tile, sums[r][v], tile.row + r * kThreadsDown + down,
          tile.column + (v * kThreadsAcross + across) * 4);
  }
}
