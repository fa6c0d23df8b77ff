// What the operators share that run a prepacked convolution of channels-last images.
#pragma once

#include "kernels/conv/convolution.h"
#include "ops/fused/fused_epilogue.h"

namespace sard::ops {

class FusedConvolution : public Operator {
 public:
  explicit FusedConvolution(const NodeInfo& node) : epilogue_(node.attributes) {}

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const Tensor& x = context.input(0);
    epilogue_.run(context, plan.epilogue, [&](float* y, const kernels::Epilogue& epilogue) {
      packed_->run({plan.window, x.dim(0), x.data<float>(), y, epilogue, context.scratch(plan.work),
                    context.threads()});
    });
  }

 protected:
  struct Plan {
    kernels::Window window;
    FusedEpilogue::Plan epilogue;
    Scratch<float> work;
  };

  // The result has the `length` of each of the window's axes, and then its channels.
  Plan plan(PrepareContext& context, const kernels::Window& window, int64_t channels,
            int64_t kernels::WindowAxis::*length = &kernels::WindowAxis::output) const {
    Plan made = {window};
    Shape product = {context.input(0).dim(0)};
    if (packed_)
      made.work =
          context.reserve<float>(packed_->scratch_size(window, product[0], context.threads()));
    for (const kernels::WindowAxis& axis : window) product.push_back(axis.*length);
    product.push_back(channels);
    FusedEpilogue::prepare(context, product, made.epilogue);
    return made;
  }

  FusedEpilogue epilogue_;
  std::shared_ptr<const kernels::Convolution> packed_;
};

}  // namespace sard::ops
