#include "ops/fused/integer_epilogue.h"

namespace sard::ops {

IntegerEpilogue::IntegerEpilogue(const Attributes& attributes) : floats_(attributes) {
  const ProductParameters parameters = product_parameters(attributes);
  coding_ = parameters.coding;
  if (coding_ && parameters.addend_coding && parameters.sum_coding)
    addition_ = {false, *coding_, *parameters.addend_coding, *parameters.sum_coding};
}

DType IntegerEpilogue::output_type() const {
  if (addition_) return type_of(addition_->result);
  return coding_ ? type_of(*coding_) : DType::kFloat32;
}

void IntegerEpilogue::prepare(PrepareContext& context, const Shape& product, Plan& plan) const {
  if (!coding_) return FusedEpilogue::prepare(context, product, plan.shared);
  const Tensor& output = context.output(0);
  const int64_t size = sard::product(product);
  const bool broadcasts =
      addition_ && (size != output.size() || size != context.input(kAddendInput).size());
  plan.shared = {.broadcasts = broadcasts, .columns = product.back(), .product_size = size};
  if (!broadcasts) return;
  plan.product = context.reserve<uint8_t>(size);
  plan.broadcast = {output.shape(), product, context.input(kAddendInput).shape()};
}

void IntegerEpilogue::run(RunContext& context, const Plan& plan,
                          FunctionRef<void(const kernels::IntegerOutput&)> compute) const {
  using Kind = kernels::IntegerOutput::Kind;
  kernels::IntegerOutput output = {.kind = coding_ ? Kind::kBytes : Kind::kFloats,
                                   .data = context.output(0).bytes(),
                                   .row_stride = plan.shared.columns,
                                   .scale = *context.input(kXScaleInput).data<float>(),
                                   .scales = context.input(kWScalesInput).data<float>()};
  if (context.has_input(kSumBiasInput)) output.bias = context.input(kSumBiasInput).data<int32_t>();
  if (context.has_input(kBiasInput)) output.shifts = context.input(kBiasInput).data<float>();
  if (!coding_) {
    return floats_.run(context, plan.shared, [&](float* product, const kernels::Epilogue& rest) {
      output.data = product;
      output.addend = rest.addend;
      output.activation = rest.activation;
      compute(output);
    });
  }
  output.coding = *coding_;
  if (!addition_) return compute(output);
  const auto* addend = context.input(kAddendInput).data<uint8_t>();
  if (plan.shared.broadcasts) {
    output.data = context.scratch(plan.product);
    compute(output);
    return plan.broadcast.run(*addition_, context.scratch(plan.product), addend,
                              context.output(0).data<uint8_t>(), context.threads());
  }
  output.byte_addend = addend;
  output.addend_coding = addition_->right;
  output.sum_coding = addition_->result;
  compute(output);
}

int32_t zero_point_at(const RunContext& context, size_t input) {
  if (!context.has_input(input)) return 0;
  return static_cast<int32_t>(to_integer(context.input(input), "a zero point"));
}

}  // namespace sard::ops
