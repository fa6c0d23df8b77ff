#include "ops/common/fused_epilogue.h"

namespace sard::ops {

void set_fused_activation(Attributes& attributes, const kernels::Activation& activation,
                          const std::string& name) {
  attributes.set(name, static_cast<int64_t>(activation.kind));
  attributes.set(name + "_alpha", activation.alpha);
  attributes.set(name + "_beta", activation.beta);
}

kernels::Activation fused_activation(const Attributes& attributes, const std::string& name) {
  return {static_cast<kernels::Activation::Kind>(attributes.get_int(name, 0)),
          attributes.get_float(name + "_alpha", 0.0F), attributes.get_float(name + "_beta", 0.0F)};
}

FusedEpilogue::FusedEpilogue(const Attributes& attributes)
    : activation_(fused_activation(attributes)) {}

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
