// Winograd's F(4x4, 3x3): a 6x6 tile of the input takes 36 products per pair of channels, not 144.
#if defined(SARD_KERNELS_CONV_WINOGRAD_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_CONV_WINOGRAD_TILE_INL_H
#undef SARD_KERNELS_CONV_WINOGRAD_TILE_INL_H
#else
#define SARD_KERNELS_CONV_WINOGRAD_TILE_INL_H
#endif

#include "kernels/conv/block_schedule.h"
#include "kernels/conv/convolution.h"
#include "kernels/gemm/tile_shape-inl.h"
#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

inline constexpr int kSide = 6;
inline constexpr int kOutputSide = 4;
inline constexpr int kPoints = kSide * kSide;
inline constexpr int64_t kMostBlockTiles = 30;
inline constexpr int64_t kTilesAhead = 2;  // whose pixels are prefetched

// For each tap of an axis before the last two. Those taps count as further channels.
using TilePixels = const float* [kMostSlices][kSide][kSide];

inline int64_t slices_of(const Window& window) { return window.rank() > 2 ? window[0].kernel : 1; }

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

// A tile's pixels lie a dilation apart.
struct Corner {
  int64_t plane;  // of the output, counted through the batch
  int64_t row;
  int64_t column;
  int64_t rows;  // that lie inside the output
  int64_t columns;
  int64_t pixel;
};

inline const WindowAxis& down_of(const Window& window) { return window[window.rank() - 2]; }

inline int64_t tiles_along(const WindowAxis& axis) {
  const int64_t span = kOutputSide * axis.dilation;
  return axis.output / span * axis.dilation + std::min(axis.dilation, axis.output % span);
}

inline Corner corner_of(const Window& window, int64_t tile) {
  const auto locate = [&](const WindowAxis& axis) {
    const int64_t tiles = tiles_along(axis);
    const int64_t index = std::exchange(tile, tile / tiles) % tiles;
    const int64_t first =
        index / axis.dilation * kOutputSide * axis.dilation + index % axis.dilation;
    return std::pair(first,
                     std::min<int64_t>(kOutputSide, ceil_div(axis.output - first, axis.dilation)));
  };
  const auto [column, columns] = locate(window.back());
  const auto [row, rows] = locate(down_of(window));
  return {tile, row,     column,
          rows, columns, (tile * down_of(window).output + row) * window.back().output + column};
}

inline int64_t count_tiles(const Window& window, int64_t batch) {
  return checked_mul(checked_mul(batch, window.rank() > 2 ? window[0].output : 1),
                     tiles_along(down_of(window)), tiles_along(window.back()));
}

// A block's points should stay in the cache. Weights that do not are read once for each block.
inline BlockSchedule schedule_tiles(const Window& window, int64_t batch, Threads threads) {
  return {count_tiles(window, batch), kMostBlockTiles, 18, threads};
}

// An odd number of lines, so that a tile's 36 points fall into different sets of the cache.
inline int64_t plane_size(const BlockSchedule& blocks, int64_t channels) {
  return (ceil_div(blocks.block_size() * channels, kLineFloats) | 1) * kLineFloats;
}

inline void find_pixels(const ConvolutionCall& call, const Corner& corner, int64_t channels,
                        const float* zeros, TilePixels& pixels) {
  const WindowAxis before = call.window.rank() > 2 ? call.window[0] : WindowAxis();
  const WindowAxis down = down_of(call.window);
  const WindowAxis across = call.window.back();
  const int64_t image = corner.plane / before.output;
  for (int64_t slice = 0; slice < before.kernel; ++slice) {
    const int64_t plane = before.source(corner.plane % before.output, slice);
    for (int y = 0; y < kSide; ++y) {
      const int64_t row = down.source(corner.row, y);
      const bool is_inside = before.is_inside(plane) && down.is_inside(row);
      const int64_t line = is_inside ? (image * before.input + plane) * down.input + row : 0;
      SARD_UNROLL
      for (int x = 0; x < kSide; ++x) {
        const int64_t column = across.source(corner.column, x);
        pixels[slice][y][x] = is_inside && across.is_inside(column)
                                  ? call.input + (line * across.input + column) * channels
                                  : zeros;
      }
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
