#include <algorithm>

#include "base/work_meter.h"
#include "kernels/conv/integer_methods.h"

#define SARD_KERNEL_FILE "kernels/conv/integer_depthwise.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/integer_epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

static_assert(kLanes <= SlidingFilter::kSlack);

// One vector of channels. Each byte becomes a pair whose high half is zero, so that a weight can be
// any 16-bit integer.
template <int kPixels>
HWY_INLINE void sum_taps(const SlidingFilter& filter, const uint8_t* x, const int32_t* weights,
                         IntVector start, int32_t* results) {
  IntVector sums[kPixels];
  SARD_UNROLL
  for (int pixel = 0; pixel < kPixels; ++pixel) sums[pixel] = start;
  const int64_t stride = filter.pixel_stride;
  for (const int64_t offset : filter.tap_offsets) {
    const IntVector factors = hn::LoadU(kInts, weights);
    weights += filter.channels;
    SARD_UNROLL
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const IntVector values = hn::PromoteTo(kInts, hn::LoadU(kBytes, x + offset + pixel * stride));
      sums[pixel] = hn::Add(sums[pixel], multiply_pairs(values, factors));
    }
  }
  SARD_UNROLL
  for (int pixel = 0; pixel < kPixels; ++pixel)
    hn::Store(sums[pixel], kInts, results + pixel * kPanelWidth);
}

}  // namespace

HWY_FLATTEN void slide_depthwise(const SlidingFilter& filter, const IntegerOutput& output) {
  constexpr int kTilePixels = 7;
  constexpr int64_t kBlockPixels = 2 * kTilePixels;
  HWY_ALIGN int32_t sums[kBlockPixels * kPanelWidth] = {};
  const IntVector zero = hn::Set(kInts, filter.zero_point);
  WorkMeter meter;
  for (int64_t column = 0; column < filter.channels; column += kPanelWidth) {
    const int64_t count = std::min(kPanelWidth, filter.channels - column);
    const PanelWriter writer(output, column, count);
    const int32_t* weights = filter.weights + column;
    IntVector starts[kTileVectors] = {};
    for (int64_t lane = 0; lane < count; lane += kLanes) {
      IntVector total = hn::Zero(kInts);
      for (int64_t tap = 0; tap < std::ssize(filter.tap_offsets); ++tap)
        total = hn::Add(total, hn::LoadU(kInts, weights + tap * filter.channels + lane));
      starts[lane / kLanes] = hn::Sub(writer.bias(lane), hn::Mul(total, zero));
    }
    int64_t row = 0;
    for (const int64_t line : filter.line_offsets) {
      for (int64_t first = 0; first < filter.pixels; first += kBlockPixels) {
        const int64_t pixels = std::min(kBlockPixels, filter.pixels - first);
        for (int64_t lane = 0; lane < count; lane += kLanes) {
          const auto sum_from = [&]<int kPixels>(int64_t at) HWY_ATTR {
            sum_taps<kPixels>(
                filter, filter.data + line + (first + at) * filter.pixel_stride + column + lane,
                weights + lane, starts[lane / kLanes], sums + at * kPanelWidth + lane);
          };
          int64_t at = 0;
          for (; at + kTilePixels <= pixels; at += kTilePixels)
            sum_from.template operator()<kTilePixels>(at);
          for (; at < pixels; ++at) sum_from.template operator()<1>(at);
        }
        writer.write(sums, row, pixels);
        meter.add(pixels * std::ssize(filter.tap_offsets));
        row += pixels;
      }
    }
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

Array<int32_t> arrange_depthwise(const ByteFilter& filter) {
  const int64_t channels = filter.outputs;
  Array<int32_t> weights(channels * filter.taps + SlidingFilter::kSlack, 0);
  for (int64_t tap = 0; tap < filter.taps; ++tap) {
    for (int64_t channel = 0; channel < channels; ++channel)
      weights[tap * channels + channel] = filter.weight(channel, 0, tap);
  }
  return weights;
}

void slide_depthwise(const SlidingFilter& filter, const IntegerOutput& output) {
  SARD_DISPATCH(slide_depthwise)(filter, output);
}

}  // namespace sard::kernels
#endif
