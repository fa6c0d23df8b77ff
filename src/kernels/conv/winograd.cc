// Winograd's F(4x4, 3x3): a 6x6 tile of the input takes 36 products per pair of channels, not 144.
// A tile on which that would be too inexact is computed again as plain sums.
#include <array>

#include "kernels/conv/block_schedule.h"
#include "kernels/conv/winograd_guard.h"

#define SARD_KERNEL_FILE "kernels/conv/winograd.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/tile_shape-inl.h"
#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

constexpr int kSide = 6;
constexpr int kOutputSide = 4;
constexpr int kPoints = kSide * kSide;
constexpr int kTilePixels = kOutputSide * kOutputSide;
constexpr int64_t kMostBlockTiles = 30;

using TilePixels = const float* [kSide][kSide];

// A tile's error is at most about 6e-6 of its disturbance: the norm, over the channels, of the
// largest pixel times the hazard. So the terms of each output must come to a twelfth of that. They
// must also be spread over eight or more parts of the window, since any few may meet tiny weights.
constexpr float kLargestDisturbance = 12;
constexpr float kFewestParts = 8;

// Whether the first `rows` by `columns` outputs of the tile keep to the bound.
HWY_FLATTEN bool is_safe(const TilePixels& pixels, const WinogradGuard& guard, int64_t rows,
                         int64_t columns) {
  FloatVector terms[kSide][kSide];
  for (auto& row : terms) std::ranges::fill(row, splat(0));
  FloatVector squares = splat(0);
  FloatVector largest = splat(0);
  const auto add = [&](int64_t channel, int64_t available) HWY_ATTR {
    const FloatVector credit = load_up_to(&guard.credit[channel], available);
    FloatVector peaks[kSide];
    std::ranges::fill(peaks, splat(0));
    for (int y = 0; y < kSide; ++y) {
      SARD_UNROLL
      for (int x = 0; x < kSide; ++x) {
        const FloatVector size = hn::Abs(load_up_to(pixels[y][x] + channel, available));
        peaks[x] = hn::Max(peaks[x], size);
        terms[y][x] = hn::MulAdd(size, credit, terms[y][x]);
      }
    }
    SARD_UNROLL
    for (int x = 1; x < kSide; ++x) peaks[0] = hn::Max(peaks[0], peaks[x]);
    largest = hn::Max(largest, peaks[0]);
    const FloatVector hazard = hn::Mul(peaks[0], load_up_to(&guard.hazard[channel], available));
    squares = hn::MulAdd(hazard, hazard, squares);
  };
  const int64_t channels = guard.credit.size();
  for (int64_t channel = 0; channel + kLanes <= channels; channel += kLanes) add(channel, kLanes);
  if (channels % kLanes != 0) add(channels / kLanes * kLanes, channels % kLanes);

  // The floor is where the squares would underflow.
  const float needed = std::max(std::sqrt(sum_of_lanes(squares)), 1e-15F) / kLargestDisturbance;
  const FloatVector most = splat(needed / kFewestParts);
  FloatVector across[kSide][kOutputSide];
  FloatVector all = splat(0);  // carries any NaN
  for (int y = 0; y < kSide; ++y) {
    FloatVector parts[kSide];
    SARD_UNROLL
    for (int x = 0; x < kSide; ++x) parts[x] = hn::Min(terms[y][x], most);
    SARD_UNROLL
    for (int x = 0; x < kOutputSide; ++x) across[y][x] = parts[x] + parts[x + 1] + parts[x + 2];
    all += (terms[y][0] + terms[y][1] + terms[y][2]) + (terms[y][3] + terms[y][4] + terms[y][5]);
  }
  if (!std::isfinite(sum_of_lanes(all) + needed)) return false;
  if (sum_of_lanes(largest) == 0) return true;
  float least = needed;
  for (int64_t y = 0; y < rows; ++y) {
    for (int64_t x = 0; x < columns; ++x)
      least = std::min(least, sum_of_lanes(across[y][x] + across[y + 1][x] + across[y + 2][x]));
  }
  return least >= needed;
}

// The three transforms along one axis, at the points 0, 1, -1, 2, -2 and infinity.
template <class In, class Out>
HWY_INLINE void transform_filter(const In& in, const Out& out) {
  const FloatVector near = hn::Add(in(0), in(2));
  const FloatVector far = hn::MulAdd(in(2), splat(4), in(0));
  out(0, hn::Mul(in(0), splat(0.25F)));
  out(1, hn::Mul(hn::Add(near, in(1)), splat(-1.0F / 6)));
  out(2, hn::Mul(hn::Sub(near, in(1)), splat(-1.0F / 6)));
  out(3, hn::Mul(hn::MulAdd(in(1), splat(2), far), splat(1.0F / 24)));
  out(4, hn::Mul(hn::NegMulAdd(in(1), splat(2), far), splat(1.0F / 24)));
  out(5, in(2));
}

template <class In, class Out>
HWY_INLINE void transform_input(const In& in, const Out& out) {
  const FloatVector x1 = in(1);
  const FloatVector x2 = in(2);
  const FloatVector x3 = in(3);
  const FloatVector x4 = in(4);
  const FloatVector near_even = hn::NegMulAdd(x2, splat(4), x4);
  const FloatVector near_odd = hn::NegMulAdd(x1, splat(4), x3);
  const FloatVector far_even = hn::Sub(x4, x2);
  const FloatVector far_odd = hn::Sub(x3, x1);
  out(0, hn::MulAdd(hn::Sub(in(0), x2), splat(4), far_even));
  out(1, hn::Add(near_even, near_odd));
  out(2, hn::Sub(near_even, near_odd));
  out(3, hn::MulAdd(far_odd, splat(2), far_even));
  out(4, hn::NegMulAdd(far_odd, splat(2), far_even));
  out(5, hn::NegMulAdd(far_odd, splat(4), hn::Sub(in(5), x3)));
}

template <class In, class Out>
HWY_INLINE void transform_output(const In& in, const Out& out) {
  const FloatVector near_even = hn::Add(in(1), in(2));
  const FloatVector near_odd = hn::Sub(in(1), in(2));
  const FloatVector far_even = hn::Add(in(3), in(4));
  const FloatVector far_odd = hn::Sub(in(3), in(4));
  out(0, hn::Add(hn::Add(in(0), near_even), far_even));
  out(1, hn::MulAdd(far_odd, splat(2), near_odd));
  out(2, hn::MulAdd(far_even, splat(4), near_even));
  out(3, hn::Add(hn::MulAdd(far_odd, splat(8), near_odd), in(5)));
}

// The last vector of channels overlaps the one before it, so that none is partial.
int64_t whole_vector_at(int64_t channel, int64_t channels) {
  return std::min(channel, channels - kLanes);
}

// `panel` holds the nine taps of one input after another. The points' panels lie `stride` apart.
HWY_FLATTEN void transform_panel(const float* panel, int64_t inputs, float* points,
                                 int64_t stride) {
  for (int64_t offset = 0; offset < inputs * kPanelWidth; offset += kLanes) {
    const float* taps = panel + (offset & -kPanelWidth) * 8 + offset;
    FloatVector half[kSide][3];
    for (int x = 0; x < 3; ++x) {
      transform_filter([&](int y)
                           HWY_ATTR { return hn::Load(kFloats, taps + (y * 3 + x) * kPanelWidth); },
                       [&](int y, FloatVector value) HWY_ATTR { half[y][x] = value; });
    }
    for (int y = 0; y < kSide; ++y) {
      transform_filter([&](int x) HWY_ATTR { return half[y][x]; },
                       [&](int x, FloatVector value) HWY_ATTR {
                         hn::Store(value, kFloats, points + (y * kSide + x) * stride + offset);
                       });
    }
  }
}

// The filter as panels of floats, twice.
struct Weights {
  explicit Weights(const Filter& filter) {
    const int64_t depth = 9 * filter.inputs;
    const MatrixView source = MatrixView::dense(filter.data, filter.outputs, depth).transposed();
    const int64_t stride = float_panels_size(filter.inputs, filter.outputs);
    points = Array<float>(kPoints * stride);
    plain = Array<float>(9 * stride);
    const Array<float> panel(depth * kPanelWidth);
    for (int64_t first = 0; first < filter.outputs; first += kPanelWidth) {
      read_panel(source, first, kPanelWidth, panel.data());
      transform_panel(panel.data(), filter.inputs, &points[first * filter.inputs], stride);
      for (int64_t row = 0; row < depth; ++row) {
        std::copy_n(&panel[row * kPanelWidth], kPanelWidth,
                    &plain[first * depth + (row % 9 * filter.inputs + row / 9) * kPanelWidth]);
      }
    }
  }

  Array<float> points;  // transformed, one point after another
  Array<float> plain;   // in im2col's order, for the tiles that fail the check
};

class WinogradConvolution final : public Convolution {
 public:
  WinogradConvolution(const Filter& filter, WinogradGuard guard)
      : inputs_(filter.inputs),
        outputs_(filter.outputs),
        weights_(filter),
        guard_(std::move(guard)),
        zeros_(std::max(inputs_, outputs_), 0.0F) {}

  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const override {
    const BlockSchedule blocks = schedule(window, batch, threads);
    return block_floats(blocks) * blocks.scratch_copies();
  }

  void run(const ConvolutionCall& call) const override {
    const BlockSchedule blocks = schedule(call.window, call.batch, call.threads);
    const int64_t input_plane = plane_size(blocks, inputs_);
    const int64_t output_plane = plane_size(blocks, outputs_);
    blocks.run([&](int64_t first, int64_t last, int copy, Threads threads) HWY_ATTR {
      float* factors = call.scratch + copy * block_floats(blocks);
      float* products = factors + kPoints * input_plane;
      float* patches = products + kPoints * output_plane;
      std::array<bool, kMostBlockTiles> safe = {};
      threads.for_each(last - first, [&](int64_t index, int) HWY_ATTR {
        safe[index] = read_tile(call, first + index, factors + index * inputs_, input_plane);
      });
      const bool is_used = std::ranges::count(safe, true) > 0;
      threads.for_each(is_used ? kPoints : 0, [&](int64_t point, int) HWY_ATTR {
        const float* panels = &weights_.points[point * (weights_.points.size() / kPoints)];
        gemm(factors + point * input_plane, inputs_, last - first,
             view_float_panels(panels, inputs_, outputs_), products + point * output_plane,
             outputs_);
      });
      threads.for_each(last - first, [&](int64_t index, int worker) HWY_ATTR {
        if (!safe[index]) return sum_tile(call, first + index, patches + worker * plain_floats());
        write_tile(call, first + index, products + index * outputs_, output_plane);
      });
    });
  }

 private:
  struct Corner {
    int64_t image;
    int64_t row;
    int64_t column;
    int64_t rows;  // that lie inside the output
    int64_t columns;
  };

  static int64_t tiles_along(const WindowAxis& axis) { return ceil_div(axis.output, kOutputSide); }

  static Corner corner_of(const Window& window, int64_t tile) {
    const int64_t across = tiles_along(window[1]);
    const int64_t down = tiles_along(window[0]);
    const int64_t row = tile / across % down * kOutputSide;
    const int64_t column = tile % across * kOutputSide;
    return {tile / across / down, row, column,
            std::min<int64_t>(kOutputSide, window[0].output - row),
            std::min<int64_t>(kOutputSide, window[1].output - column)};
  }

  static BlockSchedule schedule(const Window& window, int64_t batch, Threads threads) {
    return {checked_mul(batch, tiles_along(window[0]), tiles_along(window[1])), kMostBlockTiles, 18,
            threads};
  }

  // An odd number of lines, so that a tile's 36 points fall into different sets of the cache.
  static int64_t plane_size(const BlockSchedule& blocks, int64_t channels) {
    return (ceil_div(blocks.block_size() * channels, kLineFloats) | 1) * kLineFloats;
  }

  int64_t plain_floats() const {
    return round_up(kTilePixels * (9 * inputs_ + outputs_), kLineFloats);
  }

  int64_t block_floats(const BlockSchedule& blocks) const {
    return kPoints * (plane_size(blocks, inputs_) + plane_size(blocks, outputs_)) +
           plain_floats() * blocks.inner_threads().count();
  }

  // Returns whether the tile is safe.
  HWY_FLATTEN bool read_tile(const ConvolutionCall& call, int64_t tile, float* points,
                             int64_t plane) const {
    const WindowAxis& down = call.window[0];
    const WindowAxis& across = call.window[1];
    const Corner corner = corner_of(call.window, tile);
    const int64_t channels = inputs_;
    TilePixels pixels;
    for (int y = 0; y < kSide; ++y) {
      const int64_t row = down.source(corner.row, y);
      for (int x = 0; x < kSide; ++x) {
        const int64_t column = across.source(corner.column, x);
        pixels[y][x] =
            down.is_inside(row) && across.is_inside(column)
                ? call.input +
                      ((corner.image * down.input + row) * across.input + column) * channels
                : zeros_.data();
      }
    }
    for (int64_t next = 0; next < channels; next += kLanes) {
      const int64_t channel = whole_vector_at(next, channels);
      FloatVector half[kSide][kSide];
      for (int x = 0; x < kSide; ++x) {
        transform_input([&](int y) HWY_ATTR { return hn::LoadU(kFloats, pixels[y][x] + channel); },
                        [&](int y, FloatVector value) HWY_ATTR { half[y][x] = value; });
      }
      for (int y = 0; y < kSide; ++y) {
        float* row = points + y * kSide * plane + channel;
        transform_input([&](int x) HWY_ATTR { return half[y][x]; },
                        [&](int x, FloatVector value)
                            HWY_ATTR { hn::StoreU(value, kFloats, row + x * plane); });
      }
    }
    return is_safe(pixels, guard_, corner.rows, corner.columns);
  }

  // All the tile's pixels go through one product, which then reads the weights once.
  void sum_tile(const ConvolutionCall& call, int64_t tile, float* patches) const {
    const Corner corner = corner_of(call.window, tile);
    const int64_t width = call.window[1].output;
    const int64_t first =
        (corner.image * call.window[0].output + corner.row) * width + corner.column;
    const int64_t depth = 9 * inputs_;
    const int64_t pixel_bytes = inputs_ * int64_t{sizeof(float)};
    const int64_t line = corner.columns * outputs_;
    float* sums = patches + kTilePixels * depth;
    Epilogue epilogue = call.epilogue;
    for (int64_t y = 0, pixel = first; y < corner.rows; ++y, pixel += width) {
      im2col(call.window, {call.input, pixel_bytes, pixel_bytes}, pixel, pixel + corner.columns,
             patches + y * corner.columns * depth);
      if (epilogue.addend != nullptr)
        std::copy_n(epilogue.addend + pixel * outputs_, line, sums + y * line);
    }
    if (epilogue.addend != nullptr) epilogue.addend = sums;
    gemm(patches, depth, corner.rows * corner.columns,
         view_float_panels(weights_.plain.data(), depth, outputs_), sums, outputs_, epilogue);
    for (int64_t y = 0; y < corner.rows; ++y)
      std::copy_n(sums + y * line, line, call.output + (first + y * width) * outputs_);
  }

  HWY_FLATTEN void write_tile(const ConvolutionCall& call, int64_t tile, const float* points,
                              int64_t plane) const {
    const Corner corner = corner_of(call.window, tile);
    const int64_t channels = outputs_;
    const int64_t height = call.window[0].output;
    const int64_t width = call.window[1].output;
    const int64_t rows = corner.rows;
    const int64_t columns = corner.columns;
    const int64_t start = ((corner.image * height + corner.row) * width + corner.column) * channels;
    const Activation activation = call.epilogue.activation;
    const bool clamps = activation.kind == Activation::Kind::kClamp;
    const float* biases = call.epilogue.bias != nullptr ? call.epilogue.bias : zeros_.data();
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
                           const int64_t at = start + (y * width + x) * channels + channel;
                           value = hn::Add(value, bias);
                           if (addend != nullptr)
                             value = hn::Add(value, hn::LoadU(kFloats, addend + at));
                           if (clamps)
                             value = clamp(value, splat(activation.alpha), splat(activation.beta));
                           hn::StoreU(value, kFloats, output + at);
                         });
      }
    }
    if (!clamps && activation.kind != Activation::Kind::kIdentity)
      activate_rows(activation, output + start, rows, columns * channels, width * channels);
  }

  int64_t inputs_;
  int64_t outputs_;
  Weights weights_;
  WinogradGuard guard_;
  Array<float> zeros_;
};

}  // namespace

Convolution* new_winograd(const Filter& filter) {
  std::optional<WinogradGuard> guard = guard_winograd(filter);
  return guard ? new WinogradConvolution(filter, std::move(*guard)) : nullptr;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

std::unique_ptr<Convolution> make_winograd_convolution(const Filter& filter) {
  return std::unique_ptr<Convolution>(SARD_DISPATCH(new_winograd)(filter));
}

}  // namespace sard::kernels
#endif
