// Transposed convolution. A matrix product gives each input pixel's terms for all the taps, and
// each output pixel then sums those that fall on it. Both go band by band, along the first axis.
#include "base/cpu.h"
#include "kernels/conv/block_schedule.h"
#include "kernels/conv/convolution.h"
#include "kernels/movement/transpose.h"

#define SARD_KERNEL_FILE "kernels/conv/transposed.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

// Neighbouring bands both multiply the slices that they share, so a band is this much thicker.
constexpr int64_t kSlicesPerShared = 12;
constexpr int64_t kMinBandPixels = 120;

// Column `tap * outputs + output` is the filter's column `output * taps + tap`.
PackedMatrix arrange(const Filter& filter) {
  const int64_t taps = tap_count(filter.window);
  const int64_t columns = checked_mul(filter.outputs, taps);
  const Array<float> by_tap(filter.inputs * columns);
  for (int64_t at = 0; at < by_tap.size(); at += columns) {
    transpose_2d(filter.data + at, taps, &by_tap[at], filter.outputs, filter.outputs, taps,
                 sizeof(float));
  }
  return prepack(MatrixView::dense(by_tap.data(), filter.inputs, columns), filter.precision);
}

// A slice is the pixels at one position of the first axis.
struct Bands {
  Bands(const Window& window, int64_t terms_per_pixel)
      : first_axis(window[0]),
        slice_pixels(output_pixels(window) / std::max<int64_t>(first_axis.output, 1)) {
    const int64_t shared = (first_axis.kernel - 1) * first_axis.dilation / first_axis.stride;
    const int64_t pixels = std::max(kMinBandPixels, cache_sizes().level2 / 16 / terms_per_pixel);
    const int64_t slices = std::max(checked_mul(shared, kSlicesPerShared),
                                    ceil_div(pixels, std::max<int64_t>(slice_pixels, 1)));
    count = ceil_div(first_axis.input, checked_mul(slices, first_axis.stride));
    if (count > 1) count = std::min(first_axis.input, round_up(count, 2));
    const int64_t thickest = ceil_div(first_axis.input, count);
    most_pixels =
        std::min(first_axis.output, thickest / first_axis.stride + shared + 2) * slice_pixels;
  }

  int64_t begin(int64_t band) const {
    return first_axis.input / count * band + std::min(band, first_axis.input % count);
  }

  WindowAxis first_axis;
  int64_t slice_pixels;  // of our input
  int64_t count;
  int64_t most_pixels;  // that a band reads
};

class TransposedConvolution final : public Convolution {
 public:
  SARD_ARCHIVABLE(TransposedConvolution, outputs_, weights_)

  explicit TransposedConvolution(const Filter& filter)
      : outputs_(filter.outputs), weights_(arrange(filter)) {}

  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const override {
    const Bands bands(window, weights_.columns);
    const BlockSchedule blocks = schedule(bands, batch, threads);
    return checked_mul(band_floats(bands, blocks), blocks.scratch_copies());
  }

  void run(const ConvolutionCall& call) const override {
    const Bands bands(call.window, weights_.columns);
    const BlockSchedule blocks = schedule(bands, call.batch, call.threads);
    blocks.run([&](int64_t first, int64_t last, int copy, Threads threads) HWY_ATTR {
      for (int64_t task = first; task < last; ++task)
        run_band(call, bands, task, call.scratch + copy * band_floats(bands, blocks), threads);
    });
  }

 private:
  static BlockSchedule schedule(const Bands& bands, int64_t batch, Threads threads) {
    return {checked_mul(batch, bands.count), 1, 1, threads};
  }

  int64_t term_floats(const Bands& bands) const {
    return round_up(checked_mul(bands.most_pixels, weights_.columns), kLineFloats);
  }

  int64_t band_floats(const Bands& bands, const BlockSchedule& blocks) const {
    return checked_add(term_floats(bands),
                       gemm_floats(bands.most_pixels, weights_, blocks.inner_threads()));
  }

  void run_band(const ConvolutionCall& call, const Bands& bands, int64_t task, float* terms,
                Threads threads) const {
    const int64_t image = task / bands.count;
    const int64_t begin = bands.begin(task % bands.count);
    const int64_t end = bands.begin(task % bands.count + 1);
    const WindowAxis& axis = bands.first_axis;
    const int64_t first = axis.positions_below(axis.kernel - 1, begin);
    const int64_t slices = std::max<int64_t>(0, axis.positions_below(0, end) - first);
    const float* input =
        call.input + (image * axis.output + first) * bands.slice_pixels * weights_.depth;
    gemm(input, weights_.depth, slices * bands.slice_pixels, weights_, terms, weights_.columns, {},
         threads, terms + term_floats(bands));

    Window band = call.window;
    band[0].input = end - begin;
    band[0].output = slices;
    band[0].pad_begin = begin - axis.source(first, 0);
    const int64_t offset =
        (image * axis.input + begin) * (input_pixels(call.window) / axis.input) * outputs_;
    sum_terms(band, terms, call.epilogue, offset, call.output + offset);
  }

  void sum_terms(const Window& window, const float* terms, const Epilogue& epilogue, int64_t offset,
                 float* output) const {
    const int64_t size = input_pixels(window) * outputs_;
    if (epilogue.addend != nullptr) {
      std::copy_n(epilogue.addend + offset, size, output);
    } else {
      std::fill_n(output, size, 0.0F);
    }
    for (int64_t at = 0; epilogue.bias != nullptr && at < size; at += outputs_)
      add(epilogue.bias, output + at, outputs_);
    const WindowAxis along = window.back();
    const int64_t lines = along.output > 0 ? output_pixels(window) / along.output : 0;
    for (int64_t line = 0; line < lines; ++line) {
      for_each_source_line(window, line, [&](int64_t kernel_line, int64_t output_line) HWY_ATTR {
        add_line(
            along,
            terms + line * along.output * weights_.columns + kernel_line * along.kernel * outputs_,
            output + output_line * along.input * outputs_);
      });
    }
    activate(epilogue.activation, output, output, size);
  }

  void add_line(const WindowAxis& along, const float* terms, float* sums) const {
    for (int64_t position = 0; position < along.output; ++position, terms += weights_.columns) {
      const int64_t first = along.taps_below(position, 0);
      const int64_t end = along.taps_below(position, along.input);
      const int64_t joined = along.dilation == 1 ? end - first : 1;
      for (int64_t tap = first; tap < end; tap += joined)
        add(terms + tap * outputs_, sums + along.source(position, tap) * outputs_,
            joined * outputs_);
    }
  }

  static HWY_INLINE void add(const float* terms, float* sums, int64_t count) {
    int64_t at = 0;
    for (; at + kLanes <= count; at += kLanes) {
      hn::StoreU(hn::Add(hn::LoadU(kFloats, sums + at), hn::LoadU(kFloats, terms + at)), kFloats,
                 sums + at);
    }
    for (; at < count; ++at) sums[at] += terms[at];
  }

  int64_t outputs_;
  PackedMatrix weights_;
};

}  // namespace

Convolution* new_transposed(const Filter& filter) { return new TransposedConvolution(filter); }

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

std::unique_ptr<Convolution> make_transposed_convolution(const Filter& filter) {
  return std::unique_ptr<Convolution>(SARD_DISPATCH(new_transposed)(filter));
}

}  // namespace sard::kernels
#endif
