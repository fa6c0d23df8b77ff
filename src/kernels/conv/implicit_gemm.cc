// Convolution as a rounded product that reads its patches where they lie. Each pixel is rounded
// once, into a padded band of the image that stays in the cache.
#include "base/cpu.h"
#include "kernels/conv/block_schedule.h"
#include "kernels/conv/convolution.h"
#include "kernels/gemm/rounded_gemm.h"

namespace sard::kernels {
namespace {

// A band has at least this many outputs, since each reads all the weights.
constexpr int64_t kLeastBandPixels = 192;
// Neighbouring bands both round the slices that they share, so a band is this much thicker.
constexpr int64_t kSlicesPerShared = 2;

// The positions along an axis that `outputs` neighbours read, padding included.
int64_t reach(const WindowAxis& axis, int64_t outputs) {
  return checked_add(checked_mul(outputs - 1, axis.stride), (axis.kernel - 1) * axis.dilation + 1);
}

// Bands are cut along the first axis. A slice is the pixels at one of its positions.
struct Bands {
  Bands(const Window& window, int64_t batch, int64_t pixel_words, Threads threads)
      : steps(Shape::filled(window.rank(), 1)),
        slice_outputs(output_pixels(window) / window[0].output) {
    for (int axis = window.rank() - 1; axis > 0; --axis)
      steps[axis - 1] = checked_mul(steps[axis], reach(window[axis], window[axis].output));
    const WindowAxis& axis = window[0];
    const int64_t slices = std::max(
        {cache_sizes().level2 / 16 / checked_mul(steps[0], axis.stride, pixel_words),
         kSlicesPerShared * (reach(axis, 1) - 1), ceil_div(kLeastBandPixels, slice_outputs)});
    count = ceil_div(axis.output, slices);
    const int64_t even = round_up(count, ceil_div(threads.count(), batch));
    if (output_pixels(window) / even >= kLeastBandPixels) count = std::min(even, axis.output);
    thickness = ceil_div(axis.output, count);
    count = ceil_div(axis.output, thickness);
    words = checked_mul(reach(axis, thickness), steps[0], pixel_words);
  }

  Shape steps;  // in the padded band, in pixels
  int64_t slice_outputs;
  int64_t count;      // in an image
  int64_t thickness;  // in slices of the output
  int64_t words;
};

// Writes where each point of a grid lies, given its extent and step along each axis.
template <class Extent, class Step>
void list_offsets(int rank, const Extent& extent, const Step& step, int64_t* offsets) {
  *offsets = 0;
  int64_t count = 1;
  for (int axis = rank - 1; axis >= 0; count *= extent(axis--)) {
    const int64_t distance = step(axis);
    for (int64_t at = count, end = count * extent(axis); at < end; ++at)
      offsets[at] = offsets[at - count] + distance;
  }
}

class ImplicitGemm final : public Convolution {
 public:
  SARD_ARCHIVABLE(ImplicitGemm, weights_, format_)

  explicit ImplicitGemm(PackedMatrix weights)
      : weights_(std::move(weights)), format_(row_format(weights_)) {}

  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const override {
    const Bands bands(window, batch, format_.size(), threads);
    return checked_add(table_floats(bands),
                       checked_mul(bands.words, schedule(bands, batch, threads).scratch_copies()));
  }

  void run(const ConvolutionCall& call) const override {
    const Window& window = call.window;
    const Bands bands(window, call.batch, format_.size(), call.threads);
    auto* taps = reinterpret_cast<int64_t*>(call.scratch);
    int64_t* rows = taps + weights_.taps;
    const auto words = [&](int axis) { return bands.steps[axis] * format_.size(); };
    list_offsets(
        window.rank(), [&](int axis) { return window[axis].kernel; },
        [&](int axis) { return window[axis].dilation * words(axis); }, taps);
    list_offsets(
        window.rank(), [&](int axis) { return axis > 0 ? window[axis].output : bands.thickness; },
        [&](int axis) { return window[axis].stride * words(axis); }, rows);
    schedule(bands, call.batch, call.threads)
        .run([&](int64_t task, int64_t end, int copy, Threads threads) {
          auto* band =
              reinterpret_cast<int32_t*>(call.scratch + table_floats(bands)) + copy * bands.words;
          for (; task < end; ++task) {
            const int64_t image = task / bands.count;
            const int64_t first = task % bands.count * bands.thickness;
            const int64_t slices = std::min(bands.thickness, window[0].output - first);
            round_band(call, bands, image, first, slices, band, threads);
            const int64_t pixel = (image * window[0].output + first) * bands.slice_outputs;
            gemm({band, rows, taps}, slices * bands.slice_outputs, weights_,
                 call.output + pixel * weights_.columns, weights_.columns,
                 call.epilogue.from(pixel, 0), threads);
          }
        });
  }

 private:
  static BlockSchedule schedule(const Bands& bands, int64_t batch, Threads threads) {
    return {checked_mul(batch, bands.count), 1, 1, threads};
  }

  int64_t table_floats(const Bands& bands) const {
    return round_up(2 * (weights_.taps + bands.thickness * bands.slice_outputs), kLineFloats);
  }

  void round_band(const ConvolutionCall& call, const Bands& bands, int64_t image, int64_t first,
                  int64_t slices, int32_t* band, Threads threads) const {
    const Window& window = call.window;
    const int last = window.rank() - 1;
    const auto extent = [&](int axis) {
      return reach(window[axis], axis > 0 ? window[axis].output : slices);
    };
    const auto origin = [&](int axis) { return window[axis].source(axis > 0 ? 0 : first, 0); };
    const int64_t width = extent(last);
    const int64_t begin = std::clamp<int64_t>(-origin(last), 0, width);
    const int64_t end = std::clamp(window[last].input - origin(last), begin, width);
    const int64_t size = format_.size();
    const auto round_line = [&](int64_t line) {
      int32_t* to = band + line * width * size;
      int64_t pixel = image * input_pixels(window) + origin(last) + begin;
      int64_t step = window[last].input;
      bool is_inside = begin < end;
      for (int axis = last - 1; axis >= 0; line /= extent(axis), step *= window[axis--].input) {
        const int64_t source = origin(axis) + line % extent(axis);
        is_inside &= window[axis].is_inside(source);
        if (is_inside) pixel += source * step;
      }
      std::fill_n(to, (is_inside ? begin : width) * size, 0);
      if (!is_inside) return;
      round_rows(format_, call.input + pixel * format_.depth, format_.depth, end - begin,
                 balance_of(weights_), to + begin * size);
      std::fill_n(to + end * size, (width - end) * size, 0);
    };
    threads.for_range(extent(0) * bands.steps[0] / width, rows_per_task(2 * width * format_.depth),
                      [&](int64_t line, int64_t stop) {
                        for (; line < stop; ++line) round_line(line);
                      });
  }

  PackedMatrix weights_;
  RowFormat format_;
};

}  // namespace

std::unique_ptr<Convolution> make_implicit_gemm_convolution(const Filter& filter) {
  const Rounding rounding = rounding_for(filter.precision);
  PackedMatrix weights = prepack_rounded(group_matrix(filter, 0), rounding, true);
  return weights ? std::make_unique<ImplicitGemm>(std::move(weights)) : nullptr;
}

}  // namespace sard::kernels
