#include <algorithm>

#include "base/work_meter.h"
#include "kernels/gemm/integer_gemm.h"

#define SARD_KERNEL_FILE "kernels/conv/integer_depthwise.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/integer_epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

static_assert(kLanes <= ChannelProducts::kSlack);

// One vector of channels. Each byte becomes a pair whose high half is zero, so that a weight can be
// any 16-bit integer.
template <int kPixels, bool kSigned>
HWY_INLINE void sum_taps(const ChannelProducts& products, const uint8_t* x, const int32_t* weights,
                         IntVector start, int32_t* results) {
  IntVector sums[kPixels];
  SARD_UNROLL
  for (int pixel = 0; pixel < kPixels; ++pixel) sums[pixel] = start;
  const int64_t stride = products.pixel_stride;
  for (const int64_t offset : products.tap_offsets) {
    const IntVector factors = hn::LoadU(kInts, weights);
    weights += products.channels;
    SARD_UNROLL
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      IntVector values = hn::PromoteTo(kInts, hn::LoadU(kBytes, x + offset + pixel * stride));
      if (kSigned) values = hn::Xor(values, hn::Set(kInts, kSignOffset));
      sums[pixel] = hn::Add(sums[pixel], multiply_pairs(values, factors));
    }
  }
  SARD_UNROLL
  for (int pixel = 0; pixel < kPixels; ++pixel)
    hn::Store(sums[pixel], kInts, results + pixel * kPanelWidth);
}

template <bool kSigned>
HWY_FLATTEN void multiply_channels(const ChannelProducts& products, const IntegerOutput& output) {
  constexpr int kTilePixels = 7;
  constexpr int64_t kBlockPixels = 2 * kTilePixels;
  HWY_ALIGN int32_t sums[kBlockPixels * kPanelWidth] = {};
  const IntVector zero = hn::Set(kInts, products.zero_point + (kSigned ? kSignOffset : 0));
  WorkMeter meter;
  for (int64_t column = 0; column < products.channels; column += kPanelWidth) {
    const int64_t count = std::min(kPanelWidth, products.channels - column);
    const PanelWriter writer(output, column, count);
    const int32_t* weights = products.weights + column;
    IntVector starts[kTileVectors] = {};
    for (int64_t lane = 0; lane < count; lane += kLanes) {
      IntVector total = hn::Zero(kInts);
      for (int64_t tap = 0; tap < std::ssize(products.tap_offsets); ++tap)
        total = hn::Add(total, hn::LoadU(kInts, weights + tap * products.channels + lane));
      starts[lane / kLanes] = hn::Sub(writer.bias(lane), hn::Mul(total, zero));
    }
    int64_t row = 0;
    for (const int64_t line : products.line_offsets) {
      for (int64_t first = 0; first < products.pixels; first += kBlockPixels) {
        const int64_t pixels = std::min(kBlockPixels, products.pixels - first);
        for (int64_t lane = 0; lane < count; lane += kLanes) {
          const auto sum_from = [&]<int kPixels>(int64_t at) HWY_ATTR {
            sum_taps<kPixels, kSigned>(
                products,
                products.data + line + (first + at) * products.pixel_stride + column + lane,
                weights + lane, starts[lane / kLanes], sums + at * kPanelWidth + lane);
          };
          int64_t at = 0;
          for (; at + kTilePixels <= pixels; at += kTilePixels)
            sum_from.template operator()<kTilePixels>(at);
          for (; at < pixels; ++at) sum_from.template operator()<1>(at);
        }
        writer.write(sums, row, pixels);
        meter.add(pixels * std::ssize(products.tap_offsets));
        row += pixels;
      }
    }
  }
}

}  // namespace

void integer_channel_products(const ChannelProducts& products, const IntegerOutput& output) {
  (products.is_signed ? multiply_channels<true> : multiply_channels<false>)(products, output);
  if (output.kind != IntegerOutput::Kind::kFloats ||
      output.activation.kind == Activation::Kind::kIdentity) {
    return;
  }
  activate_rows(output.activation, static_cast<float*>(output.data),
                std::ssize(products.line_offsets) * products.pixels, products.channels,
                output.row_stride);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void integer_channel_products(const ChannelProducts& products, const IntegerOutput& output) {
  SARD_DISPATCH(integer_channel_products)(products, output);
}

}  // namespace sard::kernels
#endif
