#version 450
// Makes each position of one axis from the input positions that a table names.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = kGroupThreads) in;

// Otherwise words are moved, and a negative start stands for the filling element.
layout(constant_id = 0) const bool kWeighs = false;

layout(push_constant) uniform Parameters {
  uint count;
  uint inner;
  uint output_length;
  uint input_length;
  uint taps;
  uint element_words;
};

layout(binding = 0) writeonly buffer Output { uint y[]; };
layout(binding = 1) readonly buffer Input { uint x[]; };
layout(binding = 2) readonly buffer Starts { int starts[]; };
layout(binding = 3) readonly buffer WeightsOrFilling { uint extra[]; };

void main() {
  const uint index = thread_index();
  if (index >= count) return;
  uint outer = index;
  const uint column = peel(outer, inner);
  const uint position = peel(outer, output_length);
  const int start = starts[position];
  const uint from = (outer * input_length + start) * inner + column;
  if (!kWeighs) {
    y[index] = start < 0 ? extra[column % element_words] : x[from];
    return;
  }
  float sum = 0;
  for (uint tap = 0; tap < taps; ++tap)
    sum += uintBitsToFloat(extra[position * taps + tap]) * uintBitsToFloat(x[from + tap * inner]);
  y[index] = floatBitsToUint(sum);
}
