#include "vulkan/encoding/epilogue.h"

#include "ops/fused/fused_epilogue.h"

namespace sard::vulkan {

void encode_with_epilogue(Encoder& encoder, const Shape& product_shape, Function activation,
                          FunctionRef<void(Span, const Epilogue&)> compute) {
  const Tensor* addend = encoder.optional_input(ops::kAddendInput);
  const int64_t size = product(product_shape);
  const Span bias = encoder.source(ops::kBiasInput);
  if (addend == nullptr || (addend->size() == size && encoder.output().size() == size))
    return compute(encoder.target(), {bias, encoder.source(ops::kAddendInput), activation});
  const Span sums = encoder.temporary(size);
  compute(sums, {.bias = bias});
  Expression expression(encoder);
  const Expression::Term left = expression.operand(sums, product_shape);
  const Expression::Term sum =
      expression.apply({codes::kAdd}, left, expression.input(ops::kAddendInput));
  expression.write(expression.apply(activation, sum));
}

}  // namespace sard::vulkan
