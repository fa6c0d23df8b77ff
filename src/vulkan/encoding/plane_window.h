// Windows over channels-last images of one or two spatial axes.
#pragma once

#include "kernels/window.h"
#include "vulkan/encoding/epilogue.h"

namespace sard::vulkan {

struct PlaneWindow {
  // Throws Unfit for more than two axes.
  static void require_rank(int spatial_axes);
  explicit PlaneWindow(const kernels::Window& window);

  int64_t input_pixels() const { return x.input * y.input; }
  int64_t output_pixels() const { return x.output * y.output; }
  // The sizes, strides, dilations and pads, as shaders declare them.
  void append_to(std::vector<Word>& parameters) const;

  kernels::WindowAxis y;
  kernels::WindowAxis x;
  bool is_pointwise;
};

// A pool or a depthwise convolution.
struct ChannelwiseWindow {
  uint32_t kind;  // of window.comp
  PlaneWindow window;
  int64_t images;
  int64_t channels;
  Span input;
  Span output;
  Span weights;  // [taps, channels]
  Epilogue epilogue;
};

void encode_channelwise(Encoder& encoder, const ChannelwiseWindow& work);

}  // namespace sard::vulkan
