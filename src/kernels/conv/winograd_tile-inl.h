// The transforms of Winograd's method, in float.
#if defined(SARD_KERNELS_CONV_WINOGRAD_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_CONV_WINOGRAD_TILE_INL_H
#undef SARD_KERNELS_CONV_WINOGRAD_TILE_INL_H
#else
#define SARD_KERNELS_CONV_WINOGRAD_TILE_INL_H
#endif

#include "kernels/conv/convolution.h"
#include "kernels/conv/winograd_geometry.h"
#include "kernels/gemm/tile_shape-inl.h"
#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

using namespace winograd;

inline constexpr int64_t kTilesAhead = 2;  // whose pixels are prefetched

// The filter as one of 3x3, whose inputs are those of one slice after another.
class FlatFilter : public Filter {
 public:
  explicit FlatFilter(const Filter& filter) : Filter(filter) {
    const int64_t slices = slices_of(window);
    inputs *= slices;
    if (slices == 1) return;
    moved_ = Array<float>(outputs * inputs * 9);
    for (int64_t output = 0; output < outputs; ++output) {
      for (int64_t input = 0; input < filter.inputs; ++input) {
        for (int64_t slice = 0; slice < slices; ++slice, data += 9)
          std::copy_n(data, 9, &moved_[(output * inputs + slice * filter.inputs + input) * 9]);
      }
    }
    data = moved_.data();
  }

 private:
  Array<float> moved_;
};

// The three transforms along one axis, at 0, infinity, and these and their negatives. They magnify
// rounding errors half as much as the usual 1 and 2 do, and a quarter as much at worst.
inline constexpr float kNear = 2.0F / 3;
inline constexpr float kFar = 1.5F;

template <class In, class Out>
HWY_INLINE void transform_filter(const In& in, const Out& out) {
  const auto at = [&](int index, float point, float other) HWY_ATTR {
    const FloatVector even = hn::MulAdd(in(2), splat(point * point), in(0));
    const FloatVector scale = splat(0.5F / (point * point) / (point * point - other * other));
    out(index, hn::Mul(hn::MulAdd(in(1), splat(point), even), scale));
    out(index + 1, hn::Mul(hn::NegMulAdd(in(1), splat(point), even), scale));
  };
  out(0, in(0));
  at(1, kNear, kFar);
  at(3, kFar, kNear);
  out(5, in(2));
}

template <class In, class Out>
HWY_INLINE void transform_input(const In& in, const Out& out) {
  const FloatVector x1 = in(1);
  const FloatVector x2 = in(2);
  const FloatVector x3 = in(3);
  const FloatVector x4 = in(4);
  const auto at = [&](int index, float point, float other) HWY_ATTR {
    const FloatVector even = hn::NegMulAdd(x2, splat(other * other), x4);
    const FloatVector odd = hn::NegMulAdd(x1, splat(other * other), x3);
    out(index, hn::MulAdd(odd, splat(point), even));
    out(index + 1, hn::NegMulAdd(odd, splat(point), even));
  };
  const FloatVector both = splat(kNear * kNear + kFar * kFar);
  out(0, hn::NegMulAdd(x2, both, hn::Add(in(0), x4)));
  at(1, kNear, kFar);
  at(3, kFar, kNear);
  out(5, hn::NegMulAdd(x3, both, hn::Add(x1, in(5))));
}

template <class In, class Out>
HWY_INLINE void transform_output(const In& in, const Out& out) {
  const FloatVector near_even = hn::Add(in(1), in(2));
  const FloatVector near_odd = hn::Sub(in(1), in(2));
  const FloatVector far_even = hn::Add(in(3), in(4));
  const FloatVector far_odd = hn::Sub(in(3), in(4));
  out(0, hn::Add(hn::Add(in(0), near_even), far_even));
  out(1, hn::MulAdd(far_odd, splat(kFar), hn::Mul(near_odd, splat(kNear))));
  out(2, hn::MulAdd(far_even, splat(kFar * kFar), hn::Mul(near_even, splat(kNear * kNear))));
  out(3, hn::MulAdd(far_odd, splat(kFar * kFar * kFar),
                    hn::MulAdd(near_odd, splat(kNear * kNear * kNear), in(5))));
}

// The last vector of channels overlaps the one before it, so that none is partial.
inline int64_t whole_vector_at(int64_t channel, int64_t channels) {
  return std::min(channel, channels - kLanes);
}

// `panel` holds `width` weights for each of the nine taps of one input after another. Each point
// gets a row for each input.
HWY_FLATTEN inline void transform_panel(const float* panel, int64_t width, int64_t inputs,
                                        float* points, int64_t point_stride, int64_t input_stride) {
  for (int64_t offset = 0; offset < inputs * width; offset += kLanes) {
    const float* taps = panel + offset / width * width * 8 + offset;
    float* first = points + offset / width * input_stride + offset % width;
    FloatVector half[kSide][3];
    for (int x = 0; x < 3; ++x) {
      transform_filter([&](int y)
                           HWY_ATTR { return hn::Load(kFloats, taps + (y * 3 + x) * width); },
                       [&](int y, FloatVector value) HWY_ATTR { half[y][x] = value; });
    }
    for (int y = 0; y < kSide; ++y) {
      transform_filter([&](int x) HWY_ATTR { return half[y][x]; },
                       [&](int x, FloatVector value) HWY_ATTR {
                         hn::Store(value, kFloats, first + (y * kSide + x) * point_stride);
                       });
    }
  }
}

// Transforms one slice of a tile into points that lie `plane` apart.
HWY_FLATTEN inline void read_tile(const float* const (&pixels)[kSide][kSide], int64_t channels,
                                  float* points, int64_t plane) {
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = whole_vector_at(next, channels);
    FloatVector half[kSide][kSide];
    for (int x = 0; x < kSide; ++x) {
      transform_input(
          [&](int y) HWY_ATTR {
            if (x >= 2)
              __builtin_prefetch(pixels[y][x] + channel + kTilesAhead * kOutputSide * channels, 0,
                                 2);
            return hn::LoadU(kFloats, pixels[y][x] + channel);
          },
          [&](int y, FloatVector value) HWY_ATTR { half[y][x] = value; });
    }
    for (int y = 0; y < kSide; ++y) {
      float* row = points + y * kSide * plane + channel;
      transform_input([&](int x) HWY_ATTR { return half[y][x]; },
                      [&](int x, FloatVector value)
                          HWY_ATTR { hn::StoreU(value, kFloats, row + x * plane); });
    }
  }
}

HWY_FLATTEN inline void write_tile(const ConvolutionCall& call, const Corner& corner,
                                   int64_t channels, const float* zeros, const float* points,
                                   int64_t plane) {
  const int64_t down = down_of(call.window).dilation * call.window.back().output * channels;
  const int64_t across = call.window.back().dilation * channels;
  const int64_t rows = corner.rows;
  const int64_t columns = corner.columns;
  const int64_t start = corner.pixel * channels;
  const Activation activation = call.epilogue.activation;
  const bool clamps = activation.kind == Activation::Kind::kClamp;
  const float* biases = call.epilogue.bias != nullptr ? call.epilogue.bias : zeros;
  const float* addend = call.epilogue.addend;
  float* output = call.output;
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = whole_vector_at(next, channels);
    FloatVector half[kOutputSide][kSide];
    for (int x = 0; x < kSide; ++x) {
      const float* column = points + x * plane + channel;
      transform_output([&](int y)
                           HWY_ATTR { return hn::LoadU(kFloats, column + y * kSide * plane); },
                       [&](int y, FloatVector value) HWY_ATTR { half[y][x] = value; });
    }
    const FloatVector bias = hn::LoadU(kFloats, biases + channel);
    for (int64_t y = 0; y < rows; ++y) {
      transform_output([&](int x) HWY_ATTR { return half[y][x]; },
                       [&](int x, FloatVector value) HWY_ATTR {
                         if (x >= columns) return;
                         const int64_t at = start + y * down + x * across + channel;
                         __builtin_prefetch(output + at + kOutputSide * across, 1);
                         value = hn::Add(value, bias);
                         if (addend != nullptr) {
                           __builtin_prefetch(addend + at + kOutputSide * across);
                           value = hn::Add(value, hn::LoadU(kFloats, addend + at));
                         }
                         if (clamps)
                           value = clamp(value, splat(activation.alpha), splat(activation.beta));
                         hn::StoreU(value, kFloats, output + at);
                       });
    }
  }
  if (clamps || activation.kind == Activation::Kind::kIdentity) return;
  for (int64_t y = 0; y < rows; ++y)
    activate_rows(activation, output + start + y * down, columns, channels, across);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
