// The fused operator SeparableConv: a depthwise convolution of channels-last images, with a
// pointwise one before it, after it, or both. The weights and the inner biases are constant.
#include "ops/common/window.h"
#include "ops/fused/fused_convolution.h"

namespace sard::ops::separable_conv_op {

class SeparableConv final : public FusedConvolution {
 public:
  explicit SeparableConv(const NodeInfo& node)
      : FusedConvolution(node),
        window_(node.attributes),
        after_expansion_(product_parameters(node.attributes).after_expansion),
        before_projection_(product_parameters(node.attributes).before_projection) {}

  void infer(ShapeContext& context) const override {
    const Dims x = context.shape(0, 4, "for these weights, X");
    const Dims w = context.shape(1);
    const Dim inputs =
        context.has_input(kExpansionInput) ? context.shape(kExpansionInput)[1] : w[0];
    const Dim outputs =
        context.has_input(kProjectionInput) ? context.shape(kProjectionInput)[0] : w[0];
    unify(x[3], inputs, "the input's channels and those that the weights take");
    const Dims image = window_.output_dims({x[1], x[2]}, w.from(2));
    FusedEpilogue::infer(context, {x[0], image[0], image[1], outputs});
  }

  void pack(PackContext& context) override {
    const Tensor& w = *context.constant(1);
    const std::optional<kernels::Window> window = window_.of_filter(w.shape());
    if (!window) return;
    const auto matrix = [&](size_t input) -> kernels::MatrixView {
      const Tensor* rows = context.constant(input);
      if (rows == nullptr) return {};
      return kernels::MatrixView::dense(rows->data<float>(), rows->dim(0), rows->dim(1))
          .transposed();
    };
    const auto bias = [&](size_t input) {
      return context.constant(input) != nullptr ? context.constant(input)->data<float>() : nullptr;
    };
    const kernels::Separable parts = {
        .expansion = matrix(kExpansionInput),
        .after_expansion = {bias(kExpansionInput + 1), after_expansion_},
        .filter = {w.data<float>(), w.dim(0), w.dim(0), w.dim(0), *window, context.precision()},
        .before_projection = {bias(kProjectionInput + 1), before_projection_},
        .projection = matrix(kProjectionInput)};
    std::string layout = "separable " + describe(parts.filter);
    for (const auto& [kind, alpha, beta] : {after_expansion_, before_projection_})
      layout += fmt::format(", activation {} {} {}", static_cast<int>(kind), alpha, beta);
    packed_ = context.prepack(
        {1, kExpansionInput, kExpansionInput + 1, kProjectionInput, kProjectionInput + 1}, layout,
        [&] { return std::shared_ptr(make_separable_convolution(parts)); });
  }

  void prepare(PrepareContext& context) const override {
    SARD_REQUIRE(packed_, "its weights have not been packed");
    const Tensor& x = context.input(0);
    const Tensor& last = context.input(context.has_input(kProjectionInput) ? kProjectionInput : 1);
    context.state<Plan>() =
        plan(context, window_.resolve({x.dim(1), x.dim(2)}, context.input(1).shape().from(2)),
             last.dim(0));
  }

  double multiply_adds(const Call& call) const override {
    const auto weights = [&](size_t input) {
      return input < call.inputs.size() && call.inputs[input] != nullptr
                 ? static_cast<double>(call.input(input).size())
                 : 0;
    };
    const auto pixels = [](const Tensor& image) {
      return static_cast<double>(product(image.shape(), 0, image.rank() - 1));
    };
    return pixels(call.input(0)) * weights(kExpansionInput) +
           pixels(call.output(0)) * (weights(1) + weights(kProjectionInput));
  }

 private:
  WindowAttributes window_;
  kernels::Activation after_expansion_;
  kernels::Activation before_projection_;
};

SARD_OPERATORS({.name = "SeparableConv",
                .domain = kFusedDomain,
                .signature = "X:float, W:float, B?:float, addend?:float, expansion_W?:float, "
                             "expansion_B?:float, projection_W?:float, depthwise_B?:float "
                             "-> Y:float",
                .attributes = "auto_pad:string, dilations:ints, group:int, kernel_shape:ints, "
                              "pads:ints, strides:ints",
                .traits = kChannelsLast,
                .create = make<SeparableConv>})

}  // namespace sard::ops::separable_conv_op
