#version 450
// Copies the slices that tuples of indices select, a word per thread.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "integers.glsl"

layout(local_size_x = kGroupThreads) in;

layout(constant_id = 0) const uint kRank = 1;  // of the grid of slices
layout(constant_id = 1) const uint kTuple = 1;
layout(constant_id = 2) const bool kWideIndices = true;

layout(push_constant) uniform Parameters {
  uint first_output;  // the bindings hold windows of the output and of the data
  uint count;
  uint first_data;
  uint data_count;
  uint slice_words;
  uint tuples;
  uint grid[kGatherAxes][2];     // innermost first: the size, and the data's stride
  uint indexed[kGatherAxes][2];  // for each index of a tuple: the axis's length and stride
};

layout(binding = 0) writeonly buffer Output { uint y[]; };
layout(binding = 1) writeonly buffer Status { uint failed; };
layout(binding = 2) readonly buffer Data { uint x[]; };
layout(binding = 3) readonly buffer Indices { uint indices[]; };

void main() {
  const uint index = thread_index();
  if (index >= count) return;
  uint slice = first_output + index;
  uint from = peel(slice, slice_words);
  const uint tuple = slice % tuples;
  [[unroll]] for (uint axis = 0; axis < kRank; ++axis)
    from += peel(slice, grid[axis][0]) * grid[axis][1];
  [[unroll]] for (uint part = 0; part < kTuple; ++part) {
    const uint at = tuple * kTuple + part;
    uvec2 position = kWideIndices ? uvec2(indices[2 * at], indices[2 * at + 1]) : widen(indices[at]);
    if (is_negative(position)) position = add(position, uvec2(indexed[part][0], 0));
    if (position.y != 0 || position.x >= indexed[part][0]) {
      failed = 1;
      return;
    }
    from += position.x * indexed[part][1];
  }
  if (from - first_data < data_count) y[index] = x[from - first_data];
}
