// A pointwise convolution and the depthwise one after it. The wide image between them, which is
// what would not fit in the cache, exists only as the few lines that the kernel covers.
#include "base/cpu.h"
#include "kernels/convolution.h"

namespace sard::kernels {
namespace {

class ExpandedConvolution final : public Convolution {
 public:
  ExpandedConvolution(const Expansion& expansion, const Filter& filter)
      : weights_(expansion.weights, filter.method_for(expansion.weights.rows, filter.inputs)),
        bias_(filter.inputs, 0.0F),
        activation_(expansion.activation),
        depthwise_(make_depthwise_convolution(filter)) {
    if (expansion.bias != nullptr) std::copy_n(expansion.bias, bias_.size(), bias_.data());
  }

  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const override {
    if (goes_by_lines(window)) return checked_mul(worker_floats(window), threads.count());
    return checked_add(image_floats(window, checked_mul(batch, window[0].input)),
                       std::max(depthwise_->scratch_size(window, batch, threads),
                                weights_.scratch_size(batch * input_pixels(window), threads)));
  }

  void run(const ConvolutionCall& call) const override {
    const WindowAxis& down = call.window[0];
    if (!goes_by_lines(call.window)) {
      const ConvolutionCall second = reading(call, call.scratch, call.batch * down.input);
      expand(call.input, call.batch * input_pixels(call.window), call.scratch, second.scratch,
             call.threads);
      depthwise_->run(second);
      return;
    }
    // Where two parts of an image meet, both expand the lines that they share.
    const int64_t parts = std::min(down.output, ceil_div(call.threads.count(), call.batch));
    call.threads.for_each(call.batch * parts, [&](int64_t task, int worker) {
      run_lines(call, task / parts, down.output * (task % parts) / parts,
                down.output * (task % parts + 1) / parts,
                call.scratch + worker * worker_floats(call.window));
    });
  }

 private:
  static int64_t ring_lines(const Window& window) {
    return (window[0].kernel - 1) * window[0].dilation + 1;
  }

  // The weights are read again for each line, so they must stay in the cache.
  bool goes_by_lines(const Window& window) const {
    const int64_t cached = cache_sizes().level2 / int64_t{sizeof(float)};
    return image_floats(window, window[0].input) > cached && ring_lines(window) < window[0].input &&
           weights_.depth() * weights_.columns() <= cached / 4;
  }

  int64_t image_floats(const Window& window, int64_t lines) const {
    return round_up(checked_mul(lines, window[1].input, bias_.size()), kLineFloats);
  }

  int64_t worker_floats(const Window& window) const {
    return checked_add(image_floats(window, ring_lines(window)),
                       std::max(depthwise_->scratch_size(window, 1, Threads()),
                                weights_.scratch_size(window[1].input, Threads())));
  }

  // The depthwise call on an expanded image, with its own scratch memory behind that.
  ConvolutionCall reading(ConvolutionCall call, float* image, int64_t lines) const {
    call.input = image;
    call.scratch = image + image_floats(call.window, lines);
    return call;
  }

  void expand(const float* input, int64_t pixels, float* output, float* scratch,
              Threads threads) const {
    weights_.multiply(0, input, weights_.depth(), pixels, output, weights_.columns(),
                      {.bias = bias_.data(), .activation = activation_}, scratch, threads);
  }

  void run_lines(const ConvolutionCall& call, int64_t image, int64_t first, int64_t last,
                 float* ring) const {
    const WindowAxis& down = call.window[0];
    const int64_t width = call.window[1].input;
    const int64_t lines = ring_lines(call.window);
    const ConvolutionCall on_ring = reading(call, ring, lines);
    for (int64_t row = first, next = 0; row < last; ++row) {
      const int64_t top = down.source(row, 0);
      for (next = std::max(next, top); next < std::min(down.input, top + lines); ++next) {
        const int64_t line = image * down.input + next;
        expand(call.input + line * width * weights_.depth(), width,
               ring + line % lines * width * bias_.size(), on_ring.scratch, Threads());
      }
      depthwise_->run_line(on_ring, image * down.output + row, lines);
    }
  }

  WeightMatrices weights_;
  Array<float> bias_;
  Activation activation_;
  std::unique_ptr<LineConvolution> depthwise_;
};

}  // namespace

std::unique_ptr<Convolution> make_expanded_convolution(const Expansion& expansion,
                                                       const Filter& filter) {
  return std::make_unique<ExpandedConvolution>(expansion, filter);
}

}  // namespace sard::kernels
