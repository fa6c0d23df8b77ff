// Group or instance normalization of channels-last images, and an activation.
#include "kernels/reduce/normalize_groups.h"
#include "ops/fused/fused_epilogue.h"

namespace sard::ops::fused_group_normalization_op {

class FusedGroupNormalization final : public Operator {
 public:
  explicit FusedGroupNormalization(const NodeInfo& node)
      : groups_(node.attributes.get_int("num_groups")),
        epsilon_(node.attributes.get_float("epsilon", 1e-5F)),
        activation_(product_parameters(node.attributes).activation) {}

  void infer(ShapeContext& context) const override {
    const Dims shape = context.shape(0);
    context.set_shape(0, shape);
    for (const size_t index : {1, 2})
      unify(context.shape(index, 1, "scale and bias")[0], shape.back(),
            "their length and the channels");
  }

  void prepare(PrepareContext& context) const override {
    context.state<Scratch<float>>() = context.reserve<float>(describe(context).scratch_size());
  }

  void run(RunContext& context) const override {
    kernels::GroupNormalization normalization = describe(context);
    normalization.scale = context.input(1).data<float>();
    normalization.bias = context.input(2).data<float>();
    normalize_groups(normalization, context.input(0).data<float>(), context.output(0).data<float>(),
                     context.scratch(context.state<Scratch<float>>()), context.threads());
  }

 private:
  kernels::GroupNormalization describe(const CallView& context) const {
    const Shape& shape = context.input(0).shape();
    return {.batch = shape[0],
            .pixels = product(shape, 1, shape.rank() - 1),
            .channels = shape.back(),
            .groups = groups_,
            .epsilon = epsilon_,
            .activation = activation_};
  }

  int64_t groups_;
  float epsilon_;
  kernels::Activation activation_;
};

SARD_OPERATORS({.name = "GroupNormalization",
                .domain = kFusedDomain,
                .signature = "X:float, scale:float, bias:float -> Y:float",
                .attributes = "epsilon:float, num_groups:int",
                .traits = kChannelsLast | kInPlace,
                .create = make<FusedGroupNormalization>})

}  // namespace sard::ops::fused_group_normalization_op
