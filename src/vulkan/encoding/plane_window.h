// Windows over channels-last images of one or two spatial axes.
#pragma once

#include "kernels/conv/window.h"
#include "vulkan/encoding/epilogue.h"

namespace sard::vulkan {

struct PlaneWindow {
  // Throws Unfit for more than two axes.
  static void require_rank(int spatial_axes);
  explicit PlaneWindow(const kernels::Window& window);

  int64_t input_pixels() const { return x.input * y.input; }
  int64_t taps() const { return x.kernel * y.kernel; }
  int64_t output_pixels() const { return x.output * y.output; }
  // The sizes, strides, dilations and pads, as shaders declare them.
  void append_to(std::vector<Word>& parameters) const;

  kernels::WindowAxis y;
  kernels::WindowAxis x;
  bool is_pointwise;
};

// A pool, a depthwise convolution, or the sum of a transposed one's [pixels, taps, channels].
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

// For convolutions in either layout, with the epilogue of a fused one. `compute` reads and writes
// channels-last images.
void encode_convolution(Encoder& encoder, bool channels_last, const kernels::Window& window,
                        int64_t output_channels, Function activation,
                        FunctionRef<void(Span input, Span output, const Epilogue&)> compute);

}  // namespace sard::vulkan
