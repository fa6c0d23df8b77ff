#include "vulkan/encoding/plane_window.h"

#include "vulkan/encoding/copies.h"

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
  const int64_t input_words = window.input_pixels() * work.channels *
                              (work.kind == codes::kWindowTransposed ? window.taps() : 1);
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
         .groups = groups_for(vectors ? count / 4 : count),
         .loop_iterations = window.taps() + window.y.kernel});
  }
}

void encode_convolution(Encoder& encoder, bool channels_last, const kernels::Window& window,
                        int64_t output_channels, Function activation,
                        FunctionRef<void(Span, Span, const Epilogue&)> compute) {
  const Tensor& x = encoder.input(0);
  Shape y = {x.dim(0)};
  for (const kernels::WindowAxis& axis : window) y.push_back(axis.output);
  y.push_back(output_channels);
  encode_with_epilogue(encoder, y, activation, [&](Span output, const Epilogue& epilogue) {
    if (channels_last) return compute(encoder.source(0), output, epilogue);
    const Shape swap = {0, 2, 1};
    const Span from = encoder.temporary(x.size());
    const Span to = encoder.temporary(output.size);
    encode_transpose(encoder, encoder.source(0), from, {y[0], x.dim(1), input_pixels(window)},
                     swap);
    compute(from, to, epilogue);
    encode_transpose(encoder, to, output, {y[0], output_pixels(window), output_channels}, swap);
  });
}

}  // namespace sard::vulkan
