#version 450
// Running sums, a line per thread.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "integers.glsl"

layout(local_size_x = kGroupThreads) in;

layout(constant_id = 0) const bool kFloats = true;
layout(constant_id = 1) const uint kWords = 1;

layout(push_constant) uniform Parameters {
  uint lines;
  uint line_length;
  uint inner;
  bool exclusive;
  bool reverse;
};

layout(binding = 0) writeonly buffer Output { uint y[]; };
layout(binding = 1) readonly buffer Input { uint x[]; };

void main() {
  uint outer = thread_index();
  if (outer >= lines) return;
  const uint column = peel(outer, inner);
  uvec2 total = uvec2(0);
  for (uint step = 0; step < line_length; ++step) {
    const uint row = reverse ? line_length - 1 - step : step;
    const uint at = ((outer * line_length + row) * inner + column) * kWords;
    const uvec2 term = uvec2(x[at], x[at + kWords - 1]);
    const uvec2 next = kFloats ? floatBitsToUint(uintBitsToFloat(total) + uintBitsToFloat(term))
                               : add(total, term);
    [[unroll]] for (uint word = 0; word < kWords; ++word)
      y[at + word] = exclusive ? total[word] : next[word];
    total = next;
  }
}
