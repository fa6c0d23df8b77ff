#include <algorithm>

#include "kernels/integer_gemm.h"

#define SARD_KERNEL_FILE "kernels/integer_channel_products.cc"
#include "kernels/simd.h"

#include "kernels/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

// Each byte becomes a pair whose high half is zero, so that a weight can be any 16-bit integer.
template <int kPixels, bool kSigned>
HWY_INLINE void sum_taps(const ChannelProducts& products, int64_t first_pixel, int64_t column,
                         int64_t count, int32_t* results) {
  IntVector sums[kPixels];
  SARD_UNROLL
  for (int pixel = 0; pixel < kPixels; ++pixel) sums[pixel] = hn::Zero(kInts);
  const int64_t stride = products.pixel_stride;
  const uint8_t* x = products.data + first_pixel * stride + column;
  const int32_t* weights = products.weights + column;
  for (const int64_t offset : products.tap_offsets) {
    const IntVector factors = load_available(kInts, weights, count);
    weights += products.channels;
    SARD_UNROLL
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      IntVector values =
          hn::PromoteTo(kInts, load_available(kBytes, x + offset + pixel * stride, count));
      if (kSigned) values = hn::Xor(values, hn::Set(kInts, kSignOffset));
      sums[pixel] = hn::Add(sums[pixel], multiply_pairs(values, factors));
    }
  }
  SARD_UNROLL
  for (int pixel = 0; pixel < kPixels; ++pixel)
    hn::Store(sums[pixel], kInts, results + pixel * kLanes);
}

template <bool kSigned>
HWY_FLATTEN void multiply_channels(const ChannelProducts& products, const IntegerOutput& output) {
  constexpr int kTilePixels = 7;
  constexpr int64_t kBlockPixels = 8 * kTilePixels;
  HWY_ALIGN int32_t block[kBlockPixels * kLanes];
  int32_t* sums = block;
  for (int64_t next = 0; next < products.channels; next += kLanes) {
    // The last vector overlaps the one before.
    const int64_t column = std::max<int64_t>(0, std::min(next, products.channels - kLanes));
    const int64_t count = products.channels - column;
    IntVector total = hn::Zero(kInts);
    for (int64_t tap = 0; tap < std::ssize(products.tap_offsets); ++tap) {
      total = hn::Add(
          total, load_available(kInts, products.weights + tap * products.channels + column, count));
    }
    const IntVector shift =
        hn::Mul(total, hn::Set(kInts, -products.zero_point - (kSigned ? kSignOffset : 0)));
    for (int64_t first = 0; first < products.pixels; first += kBlockPixels) {
      const int64_t pixels = std::min(kBlockPixels, products.pixels - first);
      int64_t at = 0;
      for (; count >= kLanes && at + kTilePixels <= pixels; at += kTilePixels) {
        sum_taps<kTilePixels, kSigned>(products, first + at, column, kLanes, sums + at * kLanes);
      }
      for (; at < pixels; ++at)
        sum_taps<1, kSigned>(products, first + at, column, count, sums + at * kLanes);
      write_strip(output, {first, pixels, column, count}, shift,
                  [=](int64_t row) HWY_ATTR { return hn::Load(kInts, sums + row * kLanes); });
    }
  }
}

}  // namespace

void integer_channel_products(const ChannelProducts& products, const IntegerOutput& output) {
  (products.is_signed ? multiply_channels<true> : multiply_channels<false>)(products, output);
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
