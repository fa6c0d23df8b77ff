// The end that fused products and convolutions share: activation(product + bias + addend).
#pragma once

#include "base/function_ref.h"
#include "kernels/gemm/gemm.h"
#include "ops/common/broadcast_plan.h"
#include "ops/fused/parameters.h"
#include "registry/operator.h"

namespace sard::ops {

inline ProductParameters product_parameters(const Attributes& attributes) {
  return attributes.parameters<ProductParameters>();
}

class FusedEpilogue {
 public:
  // An addend of another shape than the product's is rare, and is added in a step of its own.
  struct Plan {
    bool broadcasts = false;
    int64_t columns = 0;
    int64_t product_size = 0;
    Scratch<float> product;
    BroadcastPlan sum;
  };

  explicit FusedEpilogue(const Attributes& attributes);

  static void infer(ShapeContext& context, const Dims& product);
  static void prepare(PrepareContext& context, const Shape& product, Plan& plan);
  // `compute` writes the dense product, with the epilogue that it is given.
  void run(RunContext& context, const Plan& plan,
           FunctionRef<void(float*, const kernels::Epilogue&)> compute) const;

 private:
  kernels::Activation activation_;
};

}  // namespace sard::ops
