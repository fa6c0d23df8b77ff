// Depthwise convolution: a strip of neighbouring outputs at a time, with a vector of channels each.
#include "kernels/conv/convolution.h"
#include "kernels/movement/transpose.h"

#define SARD_KERNEL_FILE "kernels/conv/depthwise.cc"
#include "kernels/simd/simd.h"

#include "kernels/conv/depthwise_sliding-inl.h"
#include "kernels/simd/float_loops-inl.h"
#include "kernels/simd/unroll.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

constexpr int kLongestStrip = 8;

// A run is the taps that share their input pixels: a line of the kernel, or else a single tap.
struct Strip {
  // For each run, its weights and then the pixels that it reads, with zeros standing for padding.
  const float* const* table;
  int64_t shift;  // floats to add to each pixel's address
  int64_t runs;
  int64_t channels;
  int64_t count;
  const float* bias;
  const float* addend;
  float* output;
  float low;
  float high;
};

constexpr int64_t pixels_read(int64_t length, int64_t taps, int64_t stride) {
  return (length - 1) * stride + taps;
}

// With `kNarrow`, there are fewer channels than lanes. Otherwise the last vector overlaps the one
// before it, so that none is partial.
template <int kLength, int kTaps, int kStride, bool kNarrow = false>
HWY_FLATTEN void convolve_strip(const Strip& strip) {
  constexpr int kPixels = pixels_read(kLength, kTaps, kStride);
  const int64_t channels = strip.channels;
  const int64_t shift = strip.shift;
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = kNarrow ? 0 : std::min(next, channels - kLanes);
    const auto load = [&](const float* pixel) HWY_ATTR {
      return kNarrow ? load_first(pixel, channels) : hn::LoadU(kFloats, pixel + channel);
    };
    FloatVector sums[kLength];
    SARD_UNROLL
    for (int index = 0; index < kLength; ++index) sums[index] = load(strip.bias);
    const float* const* table = strip.table;
    for (int64_t run = 0; run < strip.runs; ++run, table += 1 + kPixels) {
      FloatVector weights[kTaps];
      SARD_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) weights[tap] = load(table[0] + tap * channels);
      SARD_UNROLL
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        const FloatVector value = load(table[1 + pixel] + shift);
        SARD_UNROLL
        for (int index = 0; index < kLength; ++index) {
          const int tap = pixel - index * kStride;
          if (tap >= 0 && tap < kTaps) sums[index] = accumulated(sums[index], value, weights[tap]);
        }
      }
    }
    if (const float* addend = strip.addend) {
      SARD_UNROLL
      for (int index = 0; index < kLength; ++index) {
        if (index < strip.count)
          sums[index] = hn::Add(sums[index], load(addend + index * channels));
      }
    }
    const FloatVector low = splat(strip.low);
    const FloatVector high = splat(strip.high);
    float* output = strip.output + channel;
    const int64_t count = strip.count;
    SARD_UNROLL
    for (int index = 0; index < kLength; ++index) {
      if (index < count)
        store_up_to(clamp(sums[index], low, high), output + index * channels,
                    kNarrow ? channels : kLanes);
    }
  }
}

struct Variant {
  int64_t taps;
  int64_t stride;
  void (*of_seven)(const Strip&);
  void (*of_eight)(const Strip&);

  void transfer(Archive& archive) {
    archive(taps, stride);
    archive.address(of_seven);
    archive.address(of_eight);
  }
};

template <int kTaps, int kStride, bool kNarrow = false>
constexpr Variant kVariant = {kTaps, kStride, convolve_strip<7, kTaps, kStride, kNarrow>,
                              convolve_strip<kLongestStrip, kTaps, kStride, kNarrow>};

Variant variant_for(const WindowAxis& axis, int64_t channels) {
  if (channels < kLanes) return kVariant<1, 1, true>;
  for (const Variant& variant :
       {kVariant<3, 1>, kVariant<3, 2>, kVariant<5, 1>, kVariant<5, 2>, kVariant<7, 1>}) {
    if (axis.dilation == 1 && axis.kernel == variant.taps && axis.stride == variant.stride)
      return variant;
  }
  return kVariant<1, 1>;
}

class DepthwiseConvolution final : public LineConvolution {
 public:
  SARD_ARCHIVABLE(DepthwiseConvolution, channels_, taps_, variant_, weights_, zeros_)

  explicit DepthwiseConvolution(const Filter& filter)
      : channels_(filter.groups),
        taps_(tap_count(filter.window)),
        variant_(variant_for(filter.window.back(), channels_)),
        weights_(checked_mul(taps_, channels_)),
        zeros_(channels_, 0.0F) {
    transpose_2d(filter.data, taps_, weights_.data(), channels_, channels_, taps_, sizeof(float));
  }

  int64_t scratch_size(const Window& /*window*/, int64_t /*batch*/,
                       Threads threads) const override {
    return checked_mul(worker_floats(), threads.count());
  }

  void run(const ConvolutionCall& call) const override {
    const int64_t width = call.window.back().output;
    const int64_t lines = call.batch * output_pixels(call.window) / width;
    // A very long line, as sound has, is cut too.
    // A huge kernel shortens the tasks, so that a run stays stoppable.
    const int64_t pixel_cost = channels_ * ceil_div(taps_, 128);
    const int64_t piece = round_up(rows_per_task(pixel_cost), int64_t{7} * kLongestStrip);
    const int64_t pieces = ceil_div(width, piece);
    const int64_t grain = rows_per_task(std::min(width, piece) * pixel_cost * 4);
    call.threads.for_each(ceil_div(lines * pieces, grain), [&](int64_t task, int worker) HWY_ATTR {
      auto* table = reinterpret_cast<const float**>(call.scratch + worker * worker_floats());
      const int64_t last = std::min(lines * pieces, (task + 1) * grain);
      for (int64_t index = task * grain; index < last; ++index) {
        const int64_t begin = index % pieces * piece;
        const int64_t line = index / pieces;
        convolve_line(call, line, begin, std::min(width, begin + piece), INT64_MAX, table,
                      call.output + line * width * channels_);
      }
    });
  }

  void run_line(const ConvolutionCall& call, int64_t line, int64_t ring,
                float* output) const override {
    convolve_line(call, line, 0, call.window.back().output, ring,
                  reinterpret_cast<const float**>(call.scratch), output);
  }

 private:
  // A worker has a table, and behind it two entries for each line of the kernel.
  int64_t table_size() const {
    return checked_mul(taps_ / variant_.taps,
                       1 + pixels_read(kLongestStrip, variant_.taps, variant_.stride));
  }
  int64_t worker_floats() const {
    return round_up(checked_mul(table_size() + 2 * taps_, sizeof(void*)), 128) /
           int64_t{sizeof(float)};
  }

  void convolve_line(const ConvolutionCall& call, int64_t line, int64_t begin, int64_t end,
                     int64_t ring, const float** table, float* output) const {
    const WindowAxis along = call.window.back();
    const float** const sources = table + table_size();
    const float** sources_end = sources;
    for_each_source_line(call.window, line, [&](int64_t kernel_line, int64_t input_line) {
      *sources_end++ = weights_.data() + kernel_line * along.kernel * channels_;
      *sources_end++ = call.input + input_line % ring * along.input * channels_;
    });
    const Epilogue& epilogue = call.epilogue;
    const Activation& activation = epilogue.activation;
    const bool clamps = activation.kind == Activation::Kind::kClamp;
    const int64_t offset = (line * along.output + begin) * channels_;
    const SlidingLine job = {
        .sources = sources,
        .width = along.input,
        .first_column = along.source(begin, 0),
        .count = end - begin,
        .channels = channels_,
        .bias = epilogue.bias != nullptr ? epilogue.bias : zeros_.data(),
        .addend = epilogue.addend != nullptr ? epilogue.addend + offset : nullptr,
        .output = output + begin * channels_,
        .low = clamps ? activation.alpha : -INFINITY,
        .high = clamps ? activation.beta : INFINITY};
    const int64_t rows = (sources_end - sources) / 2;
    if (const Slider slider = slider_for(along, rows, channels_)) {
      slider(job);
    } else {
      convolve_strips(job, along, rows, table);
    }
    if (!clamps && activation.kind != Activation::Kind::kIdentity)
      activate(activation, job.output, job.output, job.count * channels_);
  }

  void convolve_strips(const SlidingLine& job, const WindowAxis& along, int64_t rows,
                       const float** table) const {
    const bool by_seven = round_up(job.count, 7) < round_up(job.count, kLongestStrip);
    const int64_t length = by_seven ? 7 : kLongestStrip;
    Strip strip = {.table = table,
                   .runs = rows * (along.kernel / variant_.taps),
                   .channels = channels_,
                   .bias = job.bias,
                   .low = job.low,
                   .high = job.high};
    const int64_t span = pixels_read(length, 1 + (along.kernel - 1) * along.dilation, along.stride);
    for (int64_t first = 0, listed = -1; first < job.count; first += length) {
      const int64_t column = job.first_column + first * along.stride;
      // Away from the edges, one table serves every strip.
      const bool is_inside = column >= 0 && column + span <= along.input;
      if (!is_inside || listed < 0) {
        const float** entry = table;
        for (int64_t row = 0; row < rows; ++row)
          entry = list_runs(along, column, length, job.sources + 2 * row, entry);
        listed = is_inside ? first : -1;
      }
      strip.shift = is_inside ? (first - listed) * along.stride * channels_ : 0;
      strip.count = std::min(length, job.count - first);
      strip.addend = job.addend != nullptr ? job.addend + first * channels_ : nullptr;
      strip.output = job.output + first * channels_;
      (by_seven ? variant_.of_seven : variant_.of_eight)(strip);
    }
  }

  // Appends the runs of one line of the kernel to the table.
  const float** list_runs(const WindowAxis& along, int64_t column, int64_t length,
                          const float* const* source, const float** entry) const {
    const float* weights = source[0];
    const float* line = source[1];
    const int64_t pixels = pixels_read(length, variant_.taps, variant_.stride);
    const int64_t step = variant_.taps == 1 ? along.stride : 1;
    const int64_t channels = channels_;
    const float* zeros = zeros_.data();
    for (int64_t tap = 0; tap < along.kernel; tap += variant_.taps) {
      *entry++ = weights + tap * channels;
      int64_t at = column + tap * along.dilation;
      for (int64_t pixel = 0; pixel < pixels; ++pixel, at += step)
        *entry++ = along.is_inside(at) ? line + at * channels : zeros;
    }
    return entry;
  }

  int64_t channels_;
  int64_t taps_;
  Variant variant_;
  Array<float> weights_;
  Array<float> zeros_;
};

}  // namespace

LineConvolution* new_depthwise(const Filter& filter) { return new DepthwiseConvolution(filter); }

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

std::unique_ptr<LineConvolution> make_depthwise_convolution(const Filter& filter) {
  return std::unique_ptr<LineConvolution>(SARD_DISPATCH(new_depthwise)(filter));
}

}  // namespace sard::kernels
#endif
