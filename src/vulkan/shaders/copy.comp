#version 450
// A copy between two strided views, in words or in vectors of four.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = kGroupThreads) in;

layout(constant_id = 0) const uint kRank = 1;
layout(constant_id = 1) const bool kVectors = false;

// Axes are listed innermost first. A negative stride wraps around.
layout(push_constant) uniform Parameters {
  uint count;
  uint from_offset;
  uint to_offset;
  uint axes[kCopyAxes][3];  // the size, the source's stride and the destination's
};

layout(binding = 0) writeonly buffer Output { uint y[]; };
layout(binding = 0) writeonly buffer OutputVectors { uvec4 y4[]; };
layout(binding = 1) readonly buffer Input { uint x[]; };
layout(binding = 1) readonly buffer InputVectors { uvec4 x4[]; };

void main() {
  uint rest = thread_index();
  if (rest >= count) return;
  uint from = from_offset;
  uint to = to_offset;
  [[unroll]] for (uint axis = 0; axis < kRank; ++axis) {
    const uint coordinate = axis + 1 < kRank ? peel(rest, axes[axis][0]) : rest;
    from += coordinate * axes[axis][1];
    to += coordinate * axes[axis][2];
  }
  if (kVectors) {
    y4[to] = x4[from];
  } else {
    y[to] = x[from];
  }
}
