// Conv, and the fused operator of that name, which is channels-last and has an epilogue.
#include "ops/common/image_layout.h"
#include "ops/common/window.h"
#include "ops/fused/fused_epilogue.h"
#include "vulkan/encoding/copies.h"
#include "vulkan/encoding/products.h"

namespace sard::vulkan::conv_kernel {

// The weights are [groups, outputs, inputs, taps]; the shaders take [groups, taps, inputs,
// outputs].
struct Filter {
  Filter(const Shape& w, int64_t group_count)
      : groups(group_count), outputs(w[0] / groups), inputs(w[1]), taps(product(w.from(2))) {}

  bool is_depthwise() const { return outputs == 1 && inputs == 1; }
  int64_t depth() const { return inputs * taps; }

  int64_t groups;
  int64_t outputs;
  int64_t inputs;
  int64_t taps;
};

class Conv final : public Kernel {
 public:
  explicit Conv(const KernelInfo& node)
      : window_(node.attributes),
        activation_(to_function(ops::product_parameters(node.attributes).activation)),
        groups_(node.attributes.get_int("group", 1)),
        channels_last_(!node.definition.domain.empty()) {
    if (node.inputs[1].shape) PlaneWindow::require_rank(node.inputs[1].shape->rank() - 2);
  }

  void pack(Packer& packer) override {
    const Tensor* w = packer.constant(1);
    if (w == nullptr || w->rank() < 3 || w->size() == 0 || w->dim(0) % groups_ != 0) return;
    const Filter filter(w->shape(), groups_);
    if (filter.is_depthwise()) {
      by_tap_ = packer.pack(1, "by tap", w->size(), [&](uint32_t* words) {
        ops::StridedCopy copy;
        copy.plan_transpose(w->type(), {groups_, filter.taps}, Shape{1, 0});
        copy.run(w->bytes(), words, {});
      });
      return;
    }
    const auto row_offset = [&](int64_t row) {
      return row % filter.inputs * filter.taps + row / filter.inputs;
    };
    packed_ = {packer,
               {1, fmt::format("filter of {} groups", groups_), groups_, filter.depth(),
                filter.outputs, filter.outputs * filter.depth(), row_offset, filter.depth()}};
  }

  void encode(Encoder& encoder) const override {
    const Shape& given = encoder.input(0).shape();
    const Shape x = channels_last_ ? ops::to_channels_first(given) : given;
    const Shape& w = encoder.input(1).shape();
    const kernels::Window axes = window_.resolve(x.from(2), w.from(2));
    encode_convolution(encoder, channels_last_, axes, w[0], activation_,
                       [&](Span input, Span output, const Epilogue& epilogue) {
                         convolve(encoder, PlaneWindow(axes), input, output, epilogue);
                       });
  }

  double depth(std::span<const Shape> inputs) const override {
    return inputs[1].empty() ? 0 : static_cast<double>(product(inputs[1].from(1)));
  }

 private:
  // For weights that are not constant.
  static Span rearranged(Encoder& encoder, const Filter& filter, const Shape& order) {
    const Span weights = encoder.temporary(encoder.input(1).size());
    encode_transpose(encoder, encoder.source(1), weights,
                     {filter.groups, filter.outputs, filter.inputs, filter.taps}, order);
    return weights;
  }

  void convolve(Encoder& encoder, const PlaneWindow& window, Span input, Span output,
                const Epilogue& epilogue) const {
    const Filter filter(encoder.input(1).shape(), groups_);
    const int64_t images = encoder.input(0).dim(0);
    if (filter.is_depthwise()) {
      const Span weights = by_tap_ ? by_tap_ : rearranged(encoder, filter, {3, 0, 1, 2});
      return encode_channelwise(encoder, {codes::kWindowDepthwise, window, images, groups_, input,
                                          output, weights, epilogue});
    }
    Product product = {
        .batches = groups_,
        .rows = images * window.output_pixels(),
        .depth = filter.depth(),
        .columns = filter.outputs,
        .left = {input, groups_ > 1 ? filter.inputs : 0, groups_ * filter.inputs},
        .output = {output, groups_ > 1 ? filter.outputs : 0, groups_ * filter.outputs},
        .epilogue = epilogue};
    if (groups_ > 1 || !window.is_pointwise) product.window = window;
    if (packed_) return packed_.multiply(encoder, product);
    const Matrices weights = {rearranged(encoder, filter, {0, 3, 2, 1}),
                              filter.depth() * filter.outputs, filter.outputs};
    RightSide(weights, filter.outputs).multiply(encoder, product);
  }

  ops::WindowAttributes window_;
  Function activation_;
  int64_t groups_;
  bool channels_last_;
  Span by_tap_;
  RightSide packed_;
};

std::vector<KernelDef> definitions() {
  constexpr std::string_view kAttributes = "auto_pad dilations group kernel_shape pads strides";
  return {{.name = "Conv", .attributes = kAttributes, .inputs = 3, .create = make<Conv>},
          {.name = "Conv",
           .domain = kFusedDomain,
           .attributes = kAttributes,
           .inputs = 4,
           .create = make<Conv>}};
}

}  // namespace sard::vulkan::conv_kernel
