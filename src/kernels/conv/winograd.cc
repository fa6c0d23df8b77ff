// Winograd's method in float. A tile on which it would be too inexact is done again as plain sums.
#include <array>

#include "kernels/conv/block_schedule.h"
#include "kernels/conv/winograd_guard.h"

#define SARD_KERNEL_FILE "kernels/conv/winograd.cc"
#include "kernels/simd/simd.h"

#include "kernels/conv/winograd_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

constexpr int kTilePixels = kOutputSide * kOutputSide;
constexpr int64_t kMostBlockTiles = 30;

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
      transform_panel(panel.data(), filter.inputs, &points[first * filter.inputs], stride,
                      kPanelWidth);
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
        const Corner corner = corner_of(call.window, first + index);
        TilePixels pixels;
        read_tile(call, corner, inputs_, zeros_.data(), pixels, factors + index * inputs_,
                  input_plane);
        safe[index] = is_safe(pixels, guard_, corner.rows, corner.columns);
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
        write_tile(call, corner_of(call.window, first + index), outputs_, zeros_.data(),
                   products + index * outputs_, output_plane);
      });
    });
  }

 private:
  static BlockSchedule schedule(const Window& window, int64_t batch, Threads threads) {
    return {count_tiles(window, batch), kMostBlockTiles, 18, threads};
  }

  int64_t plain_floats() const {
    return round_up(kTilePixels * (9 * inputs_ + outputs_), kLineFloats);
  }

  int64_t block_floats(const BlockSchedule& blocks) const {
    return kPoints * (plane_size(blocks, inputs_) + plane_size(blocks, outputs_)) +
           plain_floats() * blocks.inner_threads().count();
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
