// Depthwise convolution of one line, for kernels whose weights fit in the registers. A vector of
// channels slides along the line, and each input is loaded once for all the outputs that it feeds.
#if defined(SARD_KERNELS_CONV_DEPTHWISE_SLIDING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_CONV_DEPTHWISE_SLIDING_INL_H
#undef SARD_KERNELS_CONV_DEPTHWISE_SLIDING_INL_H
#else
#define SARD_KERNELS_CONV_DEPTHWISE_SLIDING_INL_H
#endif

#include "kernels/conv/window.h"
#include "kernels/gemm/float_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

struct SlidingLine {
  const float* const* sources;  // for each line of the kernel, its weights and its input
  int64_t width;                // of the input
  int64_t first_column;         // that the first output reads, which may be padding
  int64_t count;                // of outputs
  int64_t channels;             // at least a vector; the last overlaps the one before it
  const float* bias;
  const float* addend;
  float* output;
  float low;
  float high;
};

template <int kRows, int kTaps, int kStride>
HWY_FLATTEN void slide(const SlidingLine line) {
  // Step p reads kStride columns, which feed the outputs p, p - 1 and so on: sums[0], sums[1]...
  constexpr int kOpen = (kTaps + kStride - 1) / kStride;
  const int64_t channels = line.channels;
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);
    FloatVector weights[kRows][kTaps];
    const float* rows[kRows];
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      rows[row] = line.sources[2 * row + 1] + channel;
      SARD_UNROLL
      for (int tap = 0; tap < kTaps; ++tap)
        weights[row][tap] = hn::LoadU(kFloats, line.sources[2 * row] + tap * channels + channel);
    }
    FloatVector sums[kOpen];
    SARD_UNROLL
    for (int open = 0; open < kOpen; ++open) sums[open] = hn::Zero(kFloats);
    int64_t column = line.first_column;
    int64_t source = column * channels;
    const int64_t end = line.count * channels;
    for (int64_t at = channel - (kOpen - 1) * channels; at < end; at += channels) {
      sums[0] = hn::LoadU(kFloats, line.bias + channel);
      SARD_UNROLL
      for (int phase = 0; phase < kStride; ++phase, ++column, source += channels) {
        if (static_cast<uint64_t>(column) >= static_cast<uint64_t>(line.width)) [[unlikely]]
          continue;
        SARD_UNROLL
        for (int row = 0; row < kRows; ++row) {
          const FloatVector value = hn::LoadU(kFloats, rows[row] + source);
          SARD_UNROLL
          for (int open = kOpen - 1; open >= 0; --open) {
            const int tap = phase + open * kStride;
            if (tap < kTaps) sums[open] = accumulated(sums[open], value, weights[row][tap]);
          }
        }
      }
      if (at >= 0) [[likely]] {
        FloatVector sum = sums[kOpen - 1];
        if (line.addend != nullptr) [[unlikely]]
          sum = hn::Add(sum, hn::LoadU(kFloats, line.addend + at));
        hn::StoreU(clamp(sum, hn::Set(kFloats, line.low), hn::Set(kFloats, line.high)), kFloats,
                   line.output + at);
      }
      SARD_UNROLL
      for (int open = kOpen - 1; open > 0; --open) sums[open] = sums[open - 1];
    }
  }
}

using Slider = void (*)(SlidingLine);

template <int kTaps, int kStride, int kRows = kTaps>
Slider slider_of(int64_t rows) {
  if constexpr (kRows == 0 || kTaps * (kTaps + 1) >= kVectorRegisters) {
    return nullptr;
  } else {
    return rows == kRows ? slide<kRows, kTaps, kStride>
                         : slider_of<kTaps, kStride, kRows - 1>(rows);
  }
}

// Null if there is none.
inline Slider slider_for(const WindowAxis& axis, int64_t rows, int64_t channels) {
  if (axis.dilation != 1 || axis.stride > 2 || channels < kLanes) return nullptr;
  if (axis.kernel == 3) return axis.stride == 1 ? slider_of<3, 1>(rows) : slider_of<3, 2>(rows);
  if (axis.kernel == 5) return axis.stride == 1 ? slider_of<5, 1>(rows) : slider_of<5, 2>(rows);
  return nullptr;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
