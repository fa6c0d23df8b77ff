// Launches the shaders that include lines.glsl.
#pragma once

#include "ops/common/lines.h"
#include "vulkan/encoding/encoder.h"

namespace sard::vulkan {

struct Reduction {
  uint32_t fold;
  uint32_t write = codes::kWriteScaled;
  float divisor = 1;
};

void encode_reduction(Encoder& encoder, const ops::Lines& lines, const Reduction& reduction,
                      Span input, Span output);

struct Normalization {
  uint32_t kind;
  float epsilon = 0;
  Span scale;
  Span bias;
  // With groups, scale and bias change every `plane` elements and repeat every `groups` lines.
  int64_t groups = 0;
  int64_t plane = 0;
};

// Of the node's first input.
void encode_normalization(Encoder& encoder, const ops::Lines& lines,
                          const Normalization& normalization, Span output);

}  // namespace sard::vulkan
