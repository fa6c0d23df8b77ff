#version 450
// Pooling, depthwise convolution and the end of a transposed convolution, on channels-last images. A
// thread has one pixel, and one channel or four.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "elementary.glsl"
#include "epilogue.glsl"

layout(local_size_x = kGroupThreads) in;

layout(constant_id = 4) const uint kKind = 0;
layout(constant_id = 5) const uint kKernelWidth = 1;
layout(constant_id = 6) const uint kKernelHeight = 1;
const bool kTransposed = kKind == kWindowTransposed;

layout(push_constant) uniform Parameters {
  uint count;
  uint channels;
  float alpha;
  float beta;
  uvec2 input_size;  // x, then y
  uvec2 output_size;
  uvec2 stride;
  uvec2 dilation;
  uvec2 pad;
  uvec2 padded_size;
};

layout(binding = 1) readonly buffer Input { float x[]; };
layout(binding = 1) readonly buffer InputVectors { vec4 x4[]; };
layout(binding = 2) readonly buffer Weights { float w[]; };
layout(binding = 2) readonly buffer WeightVectors { vec4 w4[]; };

void main() {
  const uint at = thread_index() * (kVectorOutput ? 4 : 1);
  if (at >= count) return;
  uint image = at;
  const uint channel = peel(image, channels);
  const uint output_x = peel(image, output_size.x);
  const uvec2 position = uvec2(output_x, peel(image, output_size.y));
  vec4 result = vec4(kKind == kWindowMaximum ? -INFINITY : 0);
  uint taps = 0;
  for (uint tap_y = 0; tap_y < kKernelHeight; ++tap_y) {
    for (uint tap_x = 0; tap_x < kKernelWidth; ++tap_x) {
      const uint tap = tap_y * kKernelWidth + tap_x;
      const uvec2 shift = uvec2(tap_x, tap_y) * dilation;
      // What is negative wraps around, and so lies outside.
      const uvec2 padded = kTransposed ? position + pad - shift : position * stride + shift;
      const uvec2 pixel = kTransposed ? padded / stride : padded - pad;
      const bool inside =
          all(lessThan(pixel, input_size)) && (!kTransposed || pixel * stride == padded);
      if (kKind == kWindowPaddedAverage ? all(lessThan(padded, padded_size)) : inside) ++taps;
      if (!inside) continue;
      uint from = (image * input_size.y + pixel.y) * input_size.x + pixel.x;
      if (kTransposed) from = from * kKernelWidth * kKernelHeight + tap;
      from = from * channels + channel;
      const vec4 values = kVectorOutput ? x4[from / 4] : vec4(x[from]);
      if (kKind == kWindowMaximum) {
        result = mix(mix(max(result, values), values, is_nan(values)), result, is_nan(result));
      } else if (kKind == kWindowDepthwise) {
        const uint weight = tap * channels + channel;
        result += values * (kVectorOutput ? w4[weight / 4] : vec4(w[weight]));
      } else {
        result += values;
      }
    }
  }
  if (kKind == kWindowAverage || kKind == kWindowPaddedAverage) {
    [[unroll]] for (uint n = 0; n < 4; ++n) result[n] = divide(result[n], max(taps, 1u));
  }
  finish(result, 1, at, channel, alpha, beta);
}
