// ConvTranspose, in either layout: a product gives what each input pixel adds through each tap, and
// each output pixel then sums what falls on it.
#include "ops/common/image_layout.h"
#include "ops/convolution/transposed_shapes.h"
#include "ops/fused/fused_epilogue.h"
#include "vulkan/encoding/products.h"

namespace sard::vulkan::conv_transpose_kernel {

class ConvTranspose final : public Kernel {
 public:
  explicit ConvTranspose(const KernelInfo& node)
      : shapes_(node.attributes),
        activation_(to_function(ops::product_parameters(node.attributes).activation)),
        channels_last_(!node.definition.domain.empty()) {
    if (shapes_.groups() != 1) throw Unfit{"its GPU kernel takes no groups"};
    if (node.inputs[1].shape) PlaneWindow::require_rank(node.inputs[1].shape->rank() - 2);
  }

  // The weights are [inputs, outputs, taps], which is a matrix for each tap.
  void pack(Packer& packer) override {
    const Tensor* w = packer.constant(1);
    if (w == nullptr || w->rank() < 3 || w->size() == 0) return;
    const int64_t taps = product(w->shape().from(2));
    packed_ = {packer,
               {1, "transposed filter", taps, w->dim(0), w->dim(1), 1,
                [&](int64_t row) { return row * w->dim(1) * taps; }, taps}};
  }

  void encode(Encoder& encoder) const override {
    const Shape& given = encoder.input(0).shape();
    const Shape& w = encoder.input(1).shape();
    if (encoder.input(0).size() == 0) throw Unfit{"its input is empty"};
    kernels::Window axes =
        shapes_.window(channels_last_ ? ops::to_channels_first(given) : given, w);
    for (kernels::WindowAxis& axis : axes) std::swap(axis.input, axis.output);
    const PlaneWindow window(axes);
    encode_convolution(encoder, channels_last_, axes, w[1], activation_,
                       [&](Span input, Span output, const Epilogue& epilogue) {
                         encode_channelwise(encoder, {codes::kWindowTransposed,
                                                      window,
                                                      given[0],
                                                      w[1],
                                                      spread(encoder, window, input),
                                                      output,
                                                      {},
                                                      epilogue});
                       });
  }

  double depth(std::span<const Shape> inputs) const override {
    return inputs[1].empty() ? 0 : static_cast<double>(inputs[1][0]);
  }

 private:
  Span spread(Encoder& encoder, const PlaneWindow& window, Span input) const {
    const Shape& w = encoder.input(1).shape();
    const int64_t pixels = window.input_pixels();
    const int64_t rows = encoder.input(0).dim(0) * pixels;
    const int64_t taps = window.taps();
    const Span planes = encoder.temporary(checked_mul(rows, taps, w[1]));
    (packed_ ? packed_ : RightSide({encoder.source(1), 1, w[1] * taps, taps}, w[1]))
        .multiply(encoder, {.batches = taps,
                            .rows = rows,
                            .depth = w[0],
                            .columns = w[1],
                            .window = PlaneWindow(kernels::Window::filled(1, {pixels, pixels})),
                            .left = {input, 0, w[0]},
                            .output = {planes, w[1], taps * w[1]}});
    return planes;
  }

  ops::TransposedShapes shapes_;
  Function activation_;
  bool channels_last_;
  RightSide packed_;
};

std::vector<KernelDef> definitions() {
  const auto row = [](std::string_view domain) -> KernelDef {
    return {.name = "ConvTranspose",
            .domain = domain,
            .attributes =
                "auto_pad dilations group kernel_shape output_padding output_shape pads "
                "strides",
            .inputs = 4,
            .create = make<ConvTranspose>};
  };
  return {row(""), row("sard")};
}

}  // namespace sard::vulkan::conv_transpose_kernel
