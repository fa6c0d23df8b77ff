// Groups of up to 16 channels, with VNNI. Each vector of a tile reads the 16 channels of its own
// outputs, where the weights of other groups are zeros.
#include "kernels/conv/integer_methods.h"

#include "base/work_meter.h"
#include "kernels/gemm/microkernel.h"

#define SARD_KERNEL_FILE "kernels/conv/integer_groups.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/integer_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3
namespace {

constexpr int64_t kQuads = kLanes / 4;  // of a vector's channels

// A panel is the sums of its columns, and then a row for each quad of each tap.
int64_t panel_words(int64_t taps) { return (1 + taps * kQuads) * kPanelWidth; }

template <int kRows>
HWY_FLATTEN void sum_pixels(const SlidingFilter& filter, const uint8_t* first,
                            const int32_t* weights, const int32_t* starts, int32_t* results) {
  IntVector sums[kRows][kTileVectors];
  SARD_UNROLL
  for (int at = 0; at < kRows * kTileVectors; ++at)
    sums[at / kTileVectors][at % kTileVectors] =
        hn::Load(kInts, starts + at % kTileVectors * kLanes);
  const int64_t stride = filter.pixel_stride;
  for (const int64_t offset : filter.tap_offsets) {
    for (const uint8_t* x = first + offset; x < first + offset + kLanes; x += 4) {
      SARD_UNROLL
      for (int vector = 0; vector < kTileVectors; ++vector, weights += kLanes) {
        const IntVector factors = hn::Load(kInts, weights);
        SARD_UNROLL
        for (int row = 0; row < kRows; ++row) {
          sums[row][vector] = add_quads<kByteDot>(
              sums[row][vector], repeated_quad(x + row * stride + vector * kLanes), factors);
        }
      }
    }
  }
  SARD_UNROLL
  for (int at = 0; at < kRows * kTileVectors; ++at)
    hn::Store(sums[at / kTileVectors][at % kTileVectors], kInts, results + at * kLanes);
}

constexpr std::array kTiles = {sum_pixels<1>, sum_pixels<2>, sum_pixels<3>,
                               sum_pixels<4>, sum_pixels<5>, sum_pixels<6>};

}  // namespace

Array<int32_t> arrange_narrow_groups(const ByteFilter& filter) {
  const int64_t width = filter.group_inputs;
  if (!has_cpu_features(kByteDot) || filter.groups == 1 || width == 0 || kLanes % width != 0 ||
      filter.outputs != filter.groups * width) {
    return {};
  }
  const int64_t words = panel_words(filter.taps);
  const Array<int32_t> weights(checked_mul(ceil_div(filter.outputs, kPanelWidth), words), 0);
  for (int64_t output = 0; output < filter.outputs; ++output) {
    int32_t* column = &weights[output / kPanelWidth * words + output % kPanelWidth];
    for (int64_t input = 0; input < width; ++input) {
      const int64_t lane = output % kLanes / width * width + input;
      for (int64_t tap = 0; tap < filter.taps; ++tap) {
        const int32_t weight = filter.weight(output, input, tap);
        if (!std::in_range<int8_t>(weight)) return {};
        *column += weight;
        int32_t* quad = column + (1 + tap * kQuads + lane / 4) * kPanelWidth;
        reinterpret_cast<int8_t*>(quad)[lane % 4] = static_cast<int8_t>(weight);
      }
    }
  }
  return weights;
}

void slide_narrow_groups(const SlidingFilter& filter, const IntegerOutput& output) {
  const int64_t taps = std::ssize(filter.tap_offsets);
  const Strips strips(filter.pixels, kTiles.size());
  HWY_ALIGN int32_t starts[kPanelWidth];
  HWY_ALIGN int32_t sums[kTiles.size() * kPanelWidth];
  WorkMeter meter;
  for (int64_t column = 0; column < filter.channels; column += kPanelWidth) {
    const PanelWriter writer(output, column, filter.channels - column);
    const int32_t* panel = filter.weights + column / kPanelWidth * panel_words(taps);
    for (int64_t lane = 0; lane < kPanelWidth; lane += kLanes) {
      const IntVector offsets =
          hn::Mul(hn::Load(kInts, panel + lane), hn::Set(kInts, filter.zero_point));
      hn::Store(hn::Sub(writer.bias(lane), offsets), kInts, starts + lane);
    }
    int64_t row = 0;
    for (const int64_t line : filter.line_offsets) {
      for (int64_t strip = 0; strip < strips.count; ++strip) {
        const int64_t height = strips.height(strip);
        kTiles[height - 1](filter,
                           filter.data + line + strips.begin(strip) * filter.pixel_stride + column,
                           panel + kPanelWidth, starts, sums);
        writer.write(sums, row, height);
        meter.add(height * taps);
        row += height;
      }
    }
  }
}

#else

Array<int32_t> arrange_narrow_groups(const ByteFilter& /*filter*/) { return {}; }

void slide_narrow_groups(const SlidingFilter& /*filter*/, const IntegerOutput& /*output*/) {
  fail(ErrorCode::kInternal, "the weights were arranged for another instruction set");
}

#endif

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

Array<int32_t> arrange_narrow_groups(const ByteFilter& filter) {
  return SARD_DISPATCH(arrange_narrow_groups)(filter);
}

void slide_narrow_groups(const SlidingFilter& filter, const IntegerOutput& output) {
  SARD_DISPATCH(slide_narrow_groups)(filter, output);
}

}  // namespace sard::kernels
#endif
