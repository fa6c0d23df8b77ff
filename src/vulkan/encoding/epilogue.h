// The end of a product or a convolution: activation(sum + bias + addend).
#pragma once

#include "vulkan/encoding/expression.h"

namespace sard::vulkan {

struct Epilogue {
  Span bias;
  Span addend;  // laid out like the output
  Function activation;

  // The first specialization constants of the shaders that include epilogue.glsl.
  std::vector<Word> constants(bool vectors) const {
    return {activation.code, static_cast<bool>(bias), static_cast<bool>(addend), vectors};
  }
};

// For the fused operators, whose third and fourth inputs are the bias and the addend. `compute`
// writes a product of this shape. An addend of another shape is added in a step of its own.
void encode_with_epilogue(Encoder& encoder, const Shape& product_shape, Function activation,
                          FunctionRef<void(Span output, const Epilogue&)> compute);

}  // namespace sard::vulkan
