#include "vulkan/encoding/plane_window.h"

namespace sard::vulkan {

void PlaneWindow::require_rank(int spatial_axes) {
  if (spatial_axes > 2) throw Unfit{"the GPU takes at most two spatial axes"};
}

PlaneWindow::PlaneWindow(const kernels::Window& window)
    : x(window.back()), is_pointwise(kernels::is_pointwise(window)) {
  require_rank(window.rank());
  if (window.rank() == 2) y = window[0];
  for (const kernels::WindowAxis& axis : window) {
    if (axis.source(axis.output, axis.kernel - 1) + axis.pad_begin > INT32_MAX)
      throw Unfit{"a position does not fit in 32 bits"};
  }
}

void PlaneWindow::append_to(std::vector<Word>& parameters) const {
  parameters.insert(parameters.end(), {x.input, y.input, x.output, y.output, x.stride, y.stride,
                                       x.dilation, y.dilation, x.pad_begin, y.pad_begin});
}

void encode_channelwise(Encoder& encoder, const ChannelwiseWindow& work) {
  const PlaneWindow& window = work.window;
  const Epilogue& epilogue = work.epilogue;
  const bool vectors = work.channels % 4 == 0;
  std::vector<Word> constants = epilogue.constants(vectors);
  constants.insert(constants.end(), {work.kind, window.x.kernel, window.y.kernel});
  const int64_t input_words = window.input_pixels() * work.channels;
  const int64_t output_words = window.output_pixels() * work.channels;
  const auto padded = [](const kernels::WindowAxis& axis) {
    return axis.pad_begin + axis.input + axis.pad_end;
  };
  for (const Part part : encoder.parts(work.images, {input_words, output_words})) {
    const int64_t count = part.count * output_words;
    std::vector<Word> parameters = {count, work.channels, epilogue.activation.alpha,
                                    epilogue.activation.beta};
    window.append_to(parameters);
    parameters.insert(parameters.end(), {padded(window.x), padded(window.y)});
    encoder.launch(
        {.shader = "window",
         .constants = constants,
         .parameters = std::move(parameters),
         .bindings = {part.of(work.output, output_words), part.of(work.input, input_words),
                      work.weights, epilogue.bias, part.of(epilogue.addend, output_words)},
         .groups = groups_for(vectors ? count / 4 : count)});
  }
}

}  // namespace sard::vulkan
