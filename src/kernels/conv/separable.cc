// A depthwise convolution, with the pointwise ones before and after it. The wide images between
// them, where they would not fit in the cache, exist only as a few lines.
#include "base/cpu.h"
#include "kernels/conv/convolution.h"

namespace sard::kernels {
namespace {

// A Finish with a bias of its own.
class Stage {
 public:
  Stage() = default;
  Stage(const Finish& finish, int64_t channels)
      : bias_(channels, 0.0F), activation_(finish.activation) {
    if (finish.bias != nullptr) std::copy_n(finish.bias, channels, bias_.data());
  }

  Epilogue epilogue() const { return {.bias = bias_.data(), .activation = activation_}; }
  void transfer(Archive& archive) { archive(bias_, activation_); }

 private:
  Array<float> bias_;
  Activation activation_;
};

PackedMatrix arrange_pointwise(const MatrixView& weights, const Filter& filter) {
  return weights.data != nullptr ? prepack(weights, filter.precision) : PackedMatrix();
}

class SeparableConvolution final : public Convolution {
 public:
  SARD_ARCHIVABLE(SeparableConvolution, channels_, expansion_, projection_, after_expansion_,
                  before_projection_, depthwise_)

  explicit SeparableConvolution(const Separable& parts)
      : channels_(parts.filter.groups),
        expansion_(arrange_pointwise(parts.expansion, parts.filter)),
        projection_(arrange_pointwise(parts.projection, parts.filter)),
        after_expansion_(parts.after_expansion, channels_),
        before_projection_(parts.before_projection, channels_),
        depthwise_(make_depthwise_convolution(parts.filter)) {}

  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const override {
    if (goes_by_lines(window)) return checked_mul(line_layout(window).size, threads.count());
    return image_layout(window, batch, threads).size;
  }

  void run(const ConvolutionCall& call) const override {
    if (!goes_by_lines(call.window)) return run_images(call);
    // Where two parts of an image meet, both expand the lines that they share.
    const int64_t height = call.window[0].output;
    const int64_t parts = std::min(height, ceil_div(call.threads.count(), call.batch));
    const Layout layout = line_layout(call.window);
    call.threads.for_each(call.batch * parts, [&](int64_t task, int worker) {
      run_lines(call, task / parts, height * (task % parts) / parts,
                height * (task % parts + 1) / parts, layout, call.scratch + worker * layout.size);
    });
  }

 private:
  // Scratch memory holds the expanded pixels, the filtered ones, and what each stage needs.
  struct Layout {
    int64_t filtered;
    int64_t work;
    int64_t size;
  };

  static int64_t ring_lines(const Window& window) {
    return (window[0].kernel - 1) * window[0].dilation + 1;
  }

  Layout layout_for(int64_t expanded, int64_t filtered, int64_t work) const {
    const auto floats = [&](int64_t pixels) {
      return round_up(checked_mul(pixels, channels_), kLineFloats);
    };
    const int64_t first = expansion_ ? floats(expanded) : 0;
    const int64_t both = checked_add(first, projection_ ? floats(filtered) : 0);
    return {first, both, round_up(checked_add(both, work), kLineFloats)};
  }

  Layout image_layout(const Window& window, int64_t batch, Threads threads) const {
    const int64_t inputs = checked_mul(batch, input_pixels(window));
    const int64_t outputs = checked_mul(batch, output_pixels(window));
    return layout_for(inputs, outputs,
                      std::max({gemm_floats(inputs, expansion_, threads),
                                depthwise_->scratch_size(window, batch, threads),
                                gemm_floats(outputs, projection_, threads)}));
  }

  Layout line_layout(const Window& window) const {
    return layout_for(checked_mul(ring_lines(window), window[1].input), window[1].output,
                      std::max({gemm_floats(window[1].input, expansion_, Threads()),
                                depthwise_->scratch_size(window, 1, Threads()),
                                gemm_floats(window[1].output, projection_, Threads())}));
  }

  // The weights are read again for each line, so they must stay in the cache.
  bool goes_by_lines(const Window& window) const {
    const int64_t cached = cache_sizes().level2 / int64_t{sizeof(float)};
    const int64_t wide_pixels = checked_add(input_pixels(window), output_pixels(window));
    return wide_pixels > cached / channels_ && ring_lines(window) < window[0].input &&
           channels_ * (expansion_.depth + projection_.columns) <= cached / 4;
  }

  void expand(const float* input, int64_t pixels, float* output, float* work,
              Threads threads) const {
    gemm(input, expansion_.depth, pixels, expansion_, output, channels_,
         after_expansion_.epilogue(), threads, work);
  }

  void project(const ConvolutionCall& call, const float* filtered, int64_t first_pixel,
               int64_t pixels, float* work, Threads threads) const {
    gemm(filtered, channels_, pixels, projection_, call.output + first_pixel * projection_.columns,
         projection_.columns, call.epilogue.from(first_pixel, 0), threads, work);
  }

  ConvolutionCall depthwise_call(ConvolutionCall call, const Layout& layout, float* scratch) const {
    if (expansion_) call.input = scratch;
    if (projection_) {
      call.output = scratch + layout.filtered;
      call.epilogue = before_projection_.epilogue();
    }
    call.scratch = scratch + layout.work;
    return call;
  }

  void run_images(const ConvolutionCall& call) const {
    const ConvolutionCall middle =
        depthwise_call(call, image_layout(call.window, call.batch, call.threads), call.scratch);
    if (expansion_) {
      expand(call.input, call.batch * input_pixels(call.window), call.scratch, middle.scratch,
             call.threads);
    }
    depthwise_->run(middle);
    if (projection_) {
      project(call, middle.output, 0, call.batch * output_pixels(call.window), middle.scratch,
              call.threads);
    }
  }

  void run_lines(const ConvolutionCall& call, int64_t image, int64_t first, int64_t last,
                 const Layout& layout, float* scratch) const {
    const WindowAxis& down = call.window[0];
    const WindowAxis& across = call.window[1];
    const int64_t ring = expansion_ ? ring_lines(call.window) : INT64_MAX;
    const ConvolutionCall middle = depthwise_call(call, layout, scratch);
    for (int64_t row = first, next = 0; row < last; ++row) {
      const int64_t top = down.source(row, 0);
      const int64_t end = expansion_ ? std::min(down.input, top + ring) : 0;
      for (next = std::max(next, top); next < end; ++next) {
        const int64_t line = image * down.input + next;
        expand(call.input + line * across.input * expansion_.depth, across.input,
               scratch + line % ring * across.input * channels_, middle.scratch, Threads());
      }
      const int64_t line = image * down.output + row;
      const int64_t pixel = line * across.output;
      depthwise_->run_line(middle, line, ring,
                           middle.output + (projection_ ? 0 : pixel * channels_));
      if (projection_)
        project(call, middle.output, pixel, across.output, middle.scratch, Threads());
    }
  }

  int64_t channels_;
  PackedMatrix expansion_;
  PackedMatrix projection_;
  Stage after_expansion_;
  Stage before_projection_;
  std::unique_ptr<LineConvolution> depthwise_;
};

}  // namespace

std::unique_ptr<Convolution> make_separable_convolution(const Separable& parts) {
  return std::make_unique<SeparableConvolution>(parts);
}

}  // namespace sard::kernels
