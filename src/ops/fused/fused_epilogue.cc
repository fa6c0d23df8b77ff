#include "ops/fused/fused_epilogue.h"

namespace sard::ops {

FusedEpilogue::FusedEpilogue(const Attributes& attributes)
    : activation_(product_parameters(attributes).activation) {}

void FusedEpilogue::infer(ShapeContext& context, const Dims& product) {
  context.set_shape(0, context.has_input(kAddendInput)
                           ? broadcast(product, context.shape(kAddendInput))
                           : product);
}

void FusedEpilogue::prepare(PrepareContext& context, const Shape& product, Plan& plan) {
  const Tensor* addend = context.optional_input(kAddendInput);
  const Tensor& output = context.output(0);
  plan.columns = product.back();
  plan.product_size = sard::product(product);
  plan.broadcasts =
      addend != nullptr && (addend->size() != output.size() || plan.product_size != output.size());
  if (!plan.broadcasts) return;
  plan.product = context.reserve<float>(plan.product_size);
  plan.sum.prepare(output, {{product, DType::kFloat32}, *addend});
}

void FusedEpilogue::run(RunContext& context, const Plan& plan,
                        FunctionRef<void(float*, const kernels::Epilogue&)> compute) const {
  const auto floats = [&](size_t input) {
    return context.has_input(input) ? context.input(input).data<float>() : nullptr;
  };
  float* output = context.output(0).data<float>();
  if (!plan.broadcasts)
    return compute(output, {floats(kBiasInput), floats(kAddendInput), plan.columns, activation_});
  float* product = context.scratch(plan.product);
  compute(product, {.bias = floats(kBiasInput)});
  plan.sum.run(kernels::binary_loop(kernels::Binary::kAdd), {product, floats(kAddendInput)}, output,
               context.threads());
  if (activation_.kind != kernels::Activation::Kind::kIdentity)
    kernels::activate(activation_, output, output, context.output(0).size());
}

}  // namespace sard::ops
