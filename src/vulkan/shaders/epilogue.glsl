// The end of a product or a convolution: activation(sum + bias + addend).
#include "activations.glsl"

layout(constant_id = 0) const uint kActivation = 0;
layout(constant_id = 1) const bool kHasBias = false;
layout(constant_id = 2) const bool kHasAddend = false;
layout(constant_id = 3) const bool kVectorOutput = false;

layout(binding = 0) writeonly buffer Output { float y[]; };
layout(binding = 0) writeonly buffer OutputVectors { vec4 y4[]; };
layout(binding = 3) readonly buffer Bias { float bias[]; };
layout(binding = 3) readonly buffer BiasVectors { vec4 bias4[]; };
layout(binding = 4) readonly buffer Addend { float addend[]; };
layout(binding = 4) readonly buffer AddendVectors { vec4 addend4[]; };

// Writes the first `count` sums, or with kVectorOutput all four, to `at` and on.
void finish(vec4 sums, uint count, uint at, uint channel, float alpha, float beta) {
  if (kVectorOutput) {
    if (kHasBias) sums += bias4[channel / 4];
    if (kHasAddend) sums += addend4[at / 4];
    y4[at / 4] = activate(kActivation, sums, alpha, beta);
    return;
  }
  [[dont_unroll]] for (uint part = 0; part < count; ++part) {
    float sum = sums.x;
    sums = sums.yzwx;
    if (kHasBias) sum += bias[channel + part];
    if (kHasAddend) sum += addend[at + part];
    y[at + part] = activate(kActivation, vec4(sum), alpha, beta).x;
  }
}
