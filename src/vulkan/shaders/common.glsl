// What every shader starts with.
#extension GL_EXT_control_flow_attributes : require

#include "codes.h"

#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)

// Workgroups are numbered through all three dimensions, as each has a limit. Some may be surplus.
uint group_index() {
  return (gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y) * gl_NumWorkGroups.x +
         gl_WorkGroupID.x;
}

uint thread_index() { return group_index() * kGroupThreads + gl_LocalInvocationID.x; }

uint ceil_div(uint value, uint divisor) { return (value + divisor - 1) / divisor; }

// Takes the last coordinate off an index.
uint peel(inout uint index, uint size) {
  const uint rest = index / size;
  const uint coordinate = index - rest * size;
  index = rest;
  return coordinate;
}

// By their bits, since compilers may assume that arithmetic meets no NaN or infinity.
uint magnitude_bits(float x) { return floatBitsToUint(x) & 0x7fffffffu; }
bool is_nan(float x) { return magnitude_bits(x) > 0x7f800000u; }
bool is_finite(float x) { return magnitude_bits(x) < 0x7f800000u; }
bvec4 is_nan(vec4 x) { return greaterThan(floatBitsToUint(x) & 0x7fffffffu, uvec4(0x7f800000u)); }

float with_sign_of(float magnitude, float other) {
  return uintBitsToFloat(magnitude_bits(magnitude) | (floatBitsToUint(other) & 0x80000000u));
}
