// The operands of a batch of matrix products. The left one may be the patches of channels-last
// images, which makes the product a convolution, and its batch the groups.
#include "epilogue.glsl"

layout(local_size_x = kGroupThreads) in;

// The depth is cut into parts, whose sums product_sum.comp adds up.
layout(constant_id = 4) const bool kSplits = false;
layout(constant_id = 5) const bool kVectorLeft = false;
layout(constant_id = 6) const bool kVectorRight = false;
layout(constant_id = 7) const bool kHalfRight = false;
layout(constant_id = 8) const bool kPatches = false;
// What each thread sums up.
layout(constant_id = 9) const uint kThreadRows = 4;
layout(constant_id = 10) const uint kThreadVectors = 1;
// The right side may be levels of a few bits: a word has some steps of one column's depth.
layout(constant_id = 11) const uint kBits = 32;
layout(constant_id = 12) const uint kBlockSize = 16;
layout(constant_id = 13) const bool kHasZeroPoints = false;
const bool kLevelsRight = kBits < 32;
const uint kWordLevels = 32 / kBits;

layout(push_constant) uniform Parameters {
  uint batches;
  uint rows;
  uint columns;
  uint depth;
  uint splits;
  uint split_depth;
  uint a_batch;
  uint a_row;  // for patches, the step between pixels
  uint a_column;
  uint b_batch;
  uint b_row;
  uint b_column;
  uint y_batch;
  uint y_row;
  uint first_column;
  float scale;
  float alpha;
  float beta;
  uvec2 input_size;  // x, then y
  uvec2 output_size;
  uvec2 stride;
  uvec2 dilation;
  uvec2 pad;
  uint kernel_width;
  uint channels;
};

layout(binding = 1) readonly buffer Left { float a[]; };
layout(binding = 1) readonly buffer LeftVectors { vec4 a4[]; };
layout(binding = 2) readonly buffer Right { float b[]; };
layout(binding = 2) readonly buffer RightVectors { vec4 b4[]; };
layout(binding = 2) readonly buffer RightHalves { uvec2 b_halves[]; };
layout(binding = 2) readonly buffer RightLevels { uvec4 b_levels[]; };
// For each block, a row of scales, and then one of zero points if there are any.
layout(binding = 5) readonly buffer Blocks { vec4 block_rows[]; };

struct Tile {
  uint batch;
  uint split;
  uint row;
  uint column;
  uint begin;  // of the depth
  uint end;
};

// Neighbouring workgroups share their rows.
Tile find_tile(uint tile_rows, uint tile_columns) {
  Tile tile;
  uint rest = group_index();
  tile.column = peel(rest, ceil_div(columns, tile_columns)) * tile_columns;
  tile.row = peel(rest, ceil_div(rows, tile_rows)) * tile_rows;
  tile.split = peel(rest, splits);
  tile.batch = rest;
  tile.begin = tile.split * split_depth;
  tile.end = min(depth, tile.begin + split_depth);
  return tile;
}

struct Row {
  uint start;
  uvec2 corner;  // of its patch; it wraps around where it is negative
};

// Rows past the end repeat the last one, and are never stored.
Row find_row(Tile tile, uint row) {
  row = min(row, rows - 1);
  if (!kPatches) return Row(tile.batch * a_batch + row * a_row, uvec2(0));
  const uint x = peel(row, output_size.x);
  const uint y = peel(row, output_size.y);
  return Row(tile.batch * a_batch + row * input_size.x * input_size.y * a_row,
             uvec2(x, y) * stride - pad);
}

// False if the element is padding.
bool locate(Row row, uint k, out uint at) {
  if (!kPatches) {
    at = row.start + k * a_column;
    return true;
  }
  const uint channel = peel(k, channels);
  const uint tap_x = peel(k, kernel_width);
  const uvec2 pixel = row.corner + uvec2(tap_x, k) * dilation;
  at = row.start + (pixel.y * input_size.x + pixel.x) * a_row + channel;
  return all(lessThan(pixel, input_size));
}

// Four elements along the depth.
vec4 load_left(Tile tile, Row row, uint k) {
  vec4 values = vec4(0);
  uint at;
  if (kVectorLeft) {
    if (k < tile.end && locate(row, k, at)) values = a4[at / 4];
    return values;
  }
  [[unroll]] for (uint part = 0; part < 4; ++part) {
    if (k + part < tile.end && locate(row, k + part, at)) values[part] = a[at];
  }
  return values;
}

uvec4 load_levels(uint k, uint column) { return b_levels[(k / kWordLevels * b_row + column) / 4]; }

vec4 load_scales(uint k, uint column) {
  return block_rows[(k / kBlockSize * (kHasZeroPoints ? 2 : 1) * b_row + column) / 4];
}

vec4 load_zero_points(uint k, uint column) {
  if (!kHasZeroPoints) return vec4(1u << (kBits - 1));
  return block_rows[((k / kBlockSize * 2 + 1) * b_row + column) / 4];
}

vec4 levels_at(uvec4 words, uint position) {
  return vec4(bitfieldExtract(words, int(position * kBits), int(kBits)));
}

// Four neighbouring columns.
vec4 load_right(Tile tile, uint k, uint column) {
  if (k >= tile.end || column >= columns) return vec4(0);
  if (kLevelsRight) {
    const vec4 levels = levels_at(load_levels(k, column), k % kWordLevels);
    return (levels - load_zero_points(k, column)) * load_scales(k, column);
  }
  const uint start = tile.batch * b_batch + k * b_row;
  if (kHalfRight) {
    const uvec2 halves = b_halves[(start + column) / 4];
    return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
  }
  if (kVectorRight) return b4[(start + column) / 4];
  const uvec4 at = start + min(column + uvec4(0, 1, 2, 3), columns - 1) * b_column;
  return vec4(b[at.x], b[at.y], b[at.z], b[at.w]);
}

uint partial_sum_index(uint batch, uint split, uint row, uint column) {
  return ((split * batches + batch) * rows + row) * ceil_div(columns, 4) + column / 4;
}

void store_total(vec4 sums, uint batch, uint row, uint column) {
  const uint channel = batch * y_batch + first_column + column;
  finish(sums * scale, min(4, columns - column), channel + row * y_row, channel, alpha, beta);
}

void store(Tile tile, vec4 sums, uint row, uint column) {
  if (row >= rows || column >= columns) return;
  if (kSplits) {
    y4[partial_sum_index(tile.batch, tile.split, row, column)] = sums;
  } else {
    store_total(sums, tile.batch, row, column);
  }
}
