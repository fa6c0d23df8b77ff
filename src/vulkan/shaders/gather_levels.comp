#version 450
// Gathers rows of a table of levels, and dequantizes them, an element per thread.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "activations.glsl"
#include "elementary.glsl"
#include "integers.glsl"

layout(local_size_x = kGroupThreads) in;

layout(constant_id = 0) const uint kBits = 4;
layout(constant_id = 1) const bool kWideIndices = true;
layout(constant_id = 2) const bool kRoundsToHalf = false;

layout(push_constant) uniform Parameters {
  uint count;
  uint rows;
  uint width;
  uint block_size;
};

layout(binding = 0) writeonly buffer Output { float y[]; };
layout(binding = 1) writeonly buffer Status { uint failed; };
layout(binding = 2) readonly buffer Levels { uint levels[]; };
layout(binding = 3) readonly buffer Indices { uint indices[]; };
layout(binding = 4) readonly buffer Blocks { vec2 blocks[]; };  // a scale and a zero point

void main() {
  uint at = thread_index();
  if (at >= count) return;
  const uint column = peel(at, width);
  uvec2 row = kWideIndices ? uvec2(indices[2 * at], indices[2 * at + 1]) : widen(indices[at]);
  if (is_negative(row)) row = add(row, uvec2(rows, 0));
  if (row.y != 0 || row.x >= rows) {
    failed = 1;
    return;
  }
  const uint element = row.x * width + column;
  const uint per_word = 32 / kBits;
  const uint level = bitfieldExtract(levels[element / per_word], int(element % per_word * kBits), int(kBits));
  const vec2 block = blocks[row.x * ceil_div(width, block_size) + column / block_size];
  const float number = (float(level) - block.y) * block.x;
  y[thread_index()] = kRoundsToHalf ? round_to_half(number) : number;
}
