// Copies between strided views.
#pragma once

#include "ops/common/strided_copy.h"
#include "vulkan/encoding/encoder.h"

namespace sard::vulkan {

// Strides and offsets count words, and axes are listed outermost first.
struct Copy {
  using Axis = ops::StridedCopy::Axis;

  std::vector<Axis> axes;
  int64_t from_offset = 0;
  int64_t to_offset = 0;
};

void encode_copy(Encoder& encoder, Span from, Span to, Copy copy);

// For floats. The destination's axis i is the source's axis `order[i]`.
void encode_transpose(Encoder& encoder, Span from, Span to, const Shape& shape, const Shape& order);

// Floats, broadcast to a larger shape in temporary memory.
Span expanded(Encoder& encoder, Span from, const Shape& shape, const Shape& full);

}  // namespace sard::vulkan
