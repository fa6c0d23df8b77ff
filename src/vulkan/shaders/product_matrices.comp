#version 450
// The tiled product on cooperative matrices. The tiles are rounded to float16 on their way to shared
// memory, while the next ones are on their way to registers.
#extension GL_GOOGLE_include_directive : require
#include "matrices.glsl"
#include "common.glsl"
#include "product.glsl"

layout(constant_id = 18) const uint kSubgroupsAcross = 2;

const uint kTileRows = 8 * kThreadRows;
const uint kTileVectors = 16 * kThreadVectors;
const uint kTileDepth = 32;
const uint kLeftLoads = kTileRows * kTileDepth / 4 / kGroupThreads;
const uint kRightLoads = kTileDepth * kTileVectors / kGroupThreads;
const uint kLeftStride = kTileDepth / 4 + kRowPadding;
const uint kRightStride = kTileVectors + kRowPadding;
const uint kSubgroups = kGroupThreads / kSubgroupThreads;
// The matrices that each subgroup sums up.
const uint kDown = kTileRows / kMatrixRows / (kSubgroups / kSubgroupsAcross);
const uint kAcross = 4 * kTileVectors / kMatrixColumns / kSubgroupsAcross;
const uint kMatrixVectors = kMatrixRows * kMatrixColumns / 4;

shared f16vec4 left_tile[kTileRows * kLeftStride];
shared f16vec4 right_tile[kTileDepth * kRightStride];
shared vec4 results[kSubgroups * kMatrixVectors];

Row own_rows[kLeftLoads];
vec4 next_left[kLeftLoads];
vec4 next_right[kRightLoads];

#define FOR_OWN_SUMS(r, c)                    \
  [[unroll]] for (uint r = 0; r < kDown; ++r) \
  [[unroll]] for (uint c = 0; c < kAcross; ++c)

void fetch(Tile tile, uint k) {
  const uint thread = gl_LocalInvocationID.x;
  [[unroll]] for (uint load = 0; load < kLeftLoads; ++load)
    next_left[load] = load_left(tile, own_rows[load], k + thread % (kTileDepth / 4) * 4);
  [[unroll]] for (uint load = 0; load < kRightLoads; ++load) {
    const uint at = load * kGroupThreads + thread;
    next_right[load] = load_right(tile, k + at / kTileVectors, tile.column + at % kTileVectors * 4);
  }
}

void publish() {
  [[unroll]] for (uint load = 0; load < kLeftLoads; ++load) {
    const uint at = load * kGroupThreads + gl_LocalInvocationID.x;
    left_tile[at + at / (kTileDepth / 4) * kRowPadding] = f16vec4(next_left[load]);
  }
  [[unroll]] for (uint load = 0; load < kRightLoads; ++load) {
    const uint at = load * kGroupThreads + gl_LocalInvocationID.x;
    right_tile[at + at / kTileVectors * kRowPadding] = f16vec4(next_right[load]);
  }
}

void main() {
  const Tile tile = find_tile(kTileRows, 4 * kTileVectors);
  if (tile.batch >= batches) return;
  const uint own_row = gl_SubgroupID / kSubgroupsAcross * kDown * kMatrixRows;
  const uint own_column = gl_SubgroupID % kSubgroupsAcross * kAcross * kMatrixColumns;
  [[unroll]] for (uint load = 0; load < kLeftLoads; ++load) {
    const uint at = load * kGroupThreads + gl_LocalInvocationID.x;
    own_rows[load] = find_row(tile, tile.row + at / (kTileDepth / 4));
  }
  SUM_MATRIX sums[kDown * kAcross];
  FOR_OWN_SUMS(r, c) sums[r * kAcross + c] = SUM_MATRIX(0.0);

  fetch(tile, tile.begin);
  for (uint k = tile.begin; k < tile.end; k += kTileDepth) {
    publish();
    barrier();
    fetch(tile, k + kTileDepth);
    [[unroll]] for (uint step = 0; step < kTileDepth; step += kMatrixDepth) {
      RIGHT_MATRIX right[kAcross];
      [[unroll]] for (uint c = 0; c < kAcross; ++c) {
        const uint at = step * kRightStride + (own_column + c * kMatrixColumns) / 4;
        coopMatLoad(right[c], right_tile, at, kRightStride, kByRows);
      }
      [[unroll]] for (uint r = 0; r < kDown; ++r) {
        LEFT_MATRIX left;
        const uint at = (own_row + r * kMatrixRows) * kLeftStride + step / 4;
        coopMatLoad(left, left_tile, at, kLeftStride, kByRows);
        [[unroll]] for (uint c = 0; c < kAcross; ++c)
          sums[r * kAcross + c] = coopMatMulAdd(left, right[c], sums[r * kAcross + c]);
      }
    }
    barrier();
  }

  // Only memory shows which element is where. The epilogue is long, so it is there just once.
  const uint own = gl_SubgroupID * kMatrixVectors;
  [[dont_unroll]] for (uint index = 0; index < kDown * kAcross; ++index) {
    FOR_OWN_SUMS(r, c) {
      if (index == r * kAcross + c) coopMatStore(sums[r * kAcross + c], results, own, kMatrixColumns / 4, kByRows);
    }
    barrier();
    [[dont_unroll]] for (uint at = gl_SubgroupInvocationID; at < kMatrixVectors; at += kSubgroupThreads) {
      store(tile, results[own + at],
            tile.row + own_row + index / kAcross * kMatrixRows + 4 * at / kMatrixColumns,
            tile.column + own_column + index % kAcross * kMatrixColumns + 4 * at % kMatrixColumns);
    }
    barrier();
  }
}
