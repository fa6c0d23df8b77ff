// The fused ConvTranspose, which is channels-last and has an epilogue, for one group.
#include "ops/common/image_layout.h"
#include "ops/convolution/transposed_shapes.h"
#include "ops/fused/fused_convolution.h"

namespace sard::ops::fused_conv_transpose_op {

class ConvTranspose final : public FusedConvolution {
 public:
  explicit ConvTranspose(const NodeInfo& node) : FusedConvolution(node), shapes_(node.attributes) {
    SARD_REQUIRE(shapes_.groups() == 1, "attribute 'group' must be 1");
  }

  void infer(ShapeContext& context) const override {
    FusedEpilogue::infer(context, to_channels_last(shapes_.output_dims(context, true)));
  }

  void pack(PackContext& context) override {
    const Tensor* w = context.constant(1);
    if (w == nullptr || w->rank() < 3 || w->size() == 0) return;
    kernels::Filter filter = {w->data<float>(), w->dim(1), w->dim(0)};
    for (int axis = 2; axis < w->rank(); ++axis) filter.window.push_back({.kernel = w->dim(axis)});
    filter.precision = context.precision();
    packed_ = context.prepack({1}, "transposed convolution",
                              [&] { return std::shared_ptr(make_transposed_convolution(filter)); });
  }

  void prepare(PrepareContext& context) const override {
    SARD_REQUIRE(packed_, "W must be constant, and not empty");
    const Shape& w = context.input(1).shape();
    const kernels::Window window = shapes_.window(to_channels_first(context.input(0).shape()), w);
    context.state<Plan>() = plan(context, window, w[1], &kernels::WindowAxis::input);
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<double>(call.input(0).size()) *
           static_cast<double>(product(call.input(1).shape().from(1)));
  }

 private:
  TransposedShapes shapes_;
};

SARD_OPERATORS({.name = "ConvTranspose",
                .domain = kFusedDomain,
                .signature = "X:float, W:float, B?:float, addend?:float -> Y:float",
                .attributes = "auto_pad:string, dilations:ints, group:int, kernel_shape:ints, "
                              "output_padding:ints, output_shape:ints, pads:ints, strides:ints",
                .traits = kHasEpilogue | kChannelsLast,
                .create = make<ConvTranspose>})

}  // namespace sard::ops::fused_conv_transpose_op
