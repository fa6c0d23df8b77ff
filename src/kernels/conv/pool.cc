#include "kernels/conv/pool.h"

#include <limits>

#include "base/work_meter.h"

#define SARD_KERNEL_FILE "kernels/conv/pool.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

// Combines a line of the input into a line of the output.
template <class Combine>
HWY_INLINE void pool_line(const WindowAxis along, int64_t channels, const float* input,
                          float* output, WorkMeter& meter, Combine combine) {
  // A dilation past the input's end leaves one tap, and its product could overflow.
  const int64_t step = std::min(along.dilation, along.input) * channels;
  for (int64_t position = 0; position < along.output; ++position, output += channels) {
    const int64_t first = along.taps_below(position, 0);
    const int64_t taps = along.taps_below(position, along.input) - first;
    meter.add(1 + taps * channels);
    if (taps == 0) continue;
    const float* pixel = input + along.source(position, first) * channels;
    int64_t channel = 0;
    for (; channel + 2 * kLanes <= channels; channel += 2 * kLanes) {
      FloatVector low = hn::LoadU(kFloats, output + channel);
      FloatVector high = hn::LoadU(kFloats, output + channel + kLanes);
      for (int64_t tap = 0; tap < taps; ++tap) {
        low = combine(low, hn::LoadU(kFloats, pixel + tap * step + channel));
        high = combine(high, hn::LoadU(kFloats, pixel + tap * step + channel + kLanes));
      }
      hn::StoreU(low, kFloats, output + channel);
      hn::StoreU(high, kFloats, output + channel + kLanes);
    }
    for (; channel < channels; channel += kLanes) {
      FloatVector result = load_up_to(output + channel, channels - channel);
      for (int64_t tap = 0; tap < taps; ++tap)
        result = combine(result, load_up_to(pixel + tap * step + channel, channels - channel));
      store_up_to(result, output + channel, channels - channel);
    }
  }
}

void divide_line(Pooling pooling, const Window& window, int64_t line, int64_t channels,
                 float* output) {
  float outer_taps = 1;
  for (int axis = window.rank() - 2; axis >= 0; --axis) {
    outer_taps *=
        static_cast<float>(averaged_taps(pooling, window[axis], line % window[axis].output));
    line /= window[axis].output;
  }
  for (int64_t position = 0; position < window.back().output; ++position, output += channels) {
    const float taps =
        outer_taps * static_cast<float>(averaged_taps(pooling, window.back(), position));
    map_floats(output, output, channels,
               [divisor = splat(std::max(taps, 1.0F))](FloatVector sum)
                   HWY_ATTR { return hn::Div(sum, divisor); });
  }
}

template <bool kSums, int kStride>
HWY_FLATTEN void fold_taps(const float* x, int64_t taps, int64_t step, float* y, int64_t count) {
  const auto fold = [=](int64_t at, int64_t lanes, int64_t length) HWY_ATTR {
    const auto load = [=](const float* from) HWY_ATTR {
#if HWY_TARGET != HWY_SCALAR
      if constexpr (kStride == 2) {
        return hn::ConcatEven(
            kFloats, load_up_to(from + kLanes, std::max<int64_t>(2 * lanes - 1 - kLanes, 0)),
            load_up_to(from, 2 * lanes - 1));
      }
#endif
      return load_up_to(from, lanes);
    };
    FloatVector result = load(x + at * kStride);
#pragma GCC unroll 2
    for (int64_t tap = 1; tap < length; ++tap) {
      const FloatVector next = load(x + at * kStride + tap * step);
      result = kSums ? hn::Add(result, next) : vector_maximum(result, next);
    }
    store_up_to(result, y + at, lanes);
  };
  int64_t at = 0;
  for (; taps == 3 && at + kLanes <= count; at += kLanes) fold(at, kLanes, 3);  // the usual window
  for (; at + kLanes <= count; at += kLanes) fold(at, kLanes, taps);
  if (at < count) fold(at, count - at, taps);
}

}  // namespace

TapFolder find_tap_folder(Pooling pooling, int stride) {
  if (pooling == Pooling::kMaximum) return stride == 1 ? fold_taps<false, 1> : fold_taps<false, 2>;
  return stride == 1 ? fold_taps<true, 1> : fold_taps<true, 2>;
}

void pool_output_line(Pooling pooling, const Window& window, int64_t line, int64_t channels,
                      const float* input, float* output) {
  const WindowAxis& along = window.back();
  const int64_t size = along.output * channels;
  output += line * size;
  const bool averages = pooling != Pooling::kMaximum;
  const FloatVector identity = splat(averages ? 0 : -std::numeric_limits<float>::infinity());
  for (int64_t index = 0; index < size; index += kLanes)
    store_up_to(identity, output + index, size - index);
  WorkMeter meter;
  for_each_source_line(window, line, [&](int64_t, int64_t input_line) HWY_ATTR {
    const float* source = input + input_line * along.input * channels;
    if (averages) {
      pool_line(along, channels, source, output, meter,
                [](FloatVector sum, FloatVector x) HWY_ATTR { return hn::Add(sum, x); });
    } else {
      pool_line(along, channels, source, output, meter,
                [](FloatVector best, FloatVector x) HWY_ATTR { return vector_maximum(best, x); });
    }
  });
  if (averages) divide_line(pooling, window, line, channels, output);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

TapFolder tap_folder(Pooling pooling, int stride) {
  return SARD_DISPATCH(find_tap_folder)(pooling, stride);
}

void pool(Pooling pooling, const Window& window, int64_t batch, int64_t channels,
          const float* input, float* output, Threads threads) {
  const int64_t width = window.back().output;
  const auto pool_line = SARD_DISPATCH(pool_output_line);
  threads.for_range(batch * output_pixels(window) / width, rows_per_task(width * channels * 2),
                    [&](int64_t first, int64_t last) {
                      for (int64_t line = first; line < last; ++line)
                        pool_line(pooling, window, line, channels, input, output);
                    });
}

}  // namespace sard::kernels
#endif
