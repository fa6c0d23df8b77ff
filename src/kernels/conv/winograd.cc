// Winograd's method in float. A tile on which it would be too inexact is done again as plain sums.
#include <array>

#include "kernels/conv/block_schedule.h"
#include "kernels/conv/winograd_guard.h"

#define SARD_KERNEL_FILE "kernels/conv/winograd.cc"
#include "kernels/simd/simd.h"

#include "kernels/conv/indirect_tile-inl.h"
#include "kernels/conv/winograd_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kTilePixels = int64_t{kOutputSide} * kOutputSide;
static_assert(kMostBlockTiles * kTilePixels <= Regions::kMostPixels);

// A tile's error is at most about 6e-6 of its disturbance: the norm, over the channels, of the
// largest pixel times the hazard. So the terms of each output must come to a twelfth of that. They
// must also be spread over eight or more parts of the window, since any few may meet tiny weights.
constexpr float kLargestDisturbance = 12;
constexpr float kFewestParts = 8;

// Whether the first `rows` by `columns` outputs of the tile keep to the bound.
HWY_FLATTEN bool is_safe(const TilePixels<float>& pixels, int64_t channels,
                         const WinogradGuard& guard, int64_t rows, int64_t columns) {
  FloatVector terms[kSide][kSide];
  FloatVector squares = splat(0);
  FloatVector largest = splat(0);
  const auto add = [&](int64_t slice, int64_t channel, int64_t available,
                       bool is_first = false) HWY_ATTR {
    const int64_t input = slice * channels + channel;
    const FloatVector credit = load_up_to(&guard.credit[input], available);
    FloatVector peaks[kSide];
    SARD_UNROLL
    for (int x = 0; x < kSide; ++x) peaks[x] = splat(0);
    SARD_UNROLL
    for (int y = 0; y < kSide; ++y) {
      SARD_UNROLL
      for (int x = 0; x < kSide; ++x) {
        const FloatVector size = hn::Abs(load_up_to(pixels[slice][y][x] + channel, available));
        peaks[x] = hn::Max(peaks[x], size);
        terms[y][x] = is_first ? hn::Mul(size, credit) : hn::MulAdd(size, credit, terms[y][x]);
      }
    }
    SARD_UNROLL
    for (int x = 1; x < kSide; ++x) peaks[0] = hn::Max(peaks[0], peaks[x]);
    largest = hn::Max(largest, peaks[0]);
    const FloatVector hazard = hn::Mul(peaks[0], load_up_to(&guard.hazard[input], available));
    squares = hn::MulAdd(hazard, hazard, squares);
  };
  add(0, 0, kLanes, true);
  for (int64_t slice = 0; slice * channels < guard.credit.size(); ++slice) {
    for (int64_t channel = slice == 0 ? kLanes : 0; channel + kLanes <= channels; channel += kLanes)
      add(slice, channel, kLanes);
    if (channels % kLanes != 0) add(slice, channels / kLanes * kLanes, channels % kLanes);
  }

  // The floor is where the squares would underflow.
  const float needed = std::max(std::sqrt(sum_of_lanes(squares)), 1e-15F) / kLargestDisturbance;
  const FloatVector most = splat(needed / kFewestParts);
  FloatVector across[kSide][kOutputSide];
  FloatVector all = splat(0);  // carries any NaN
  SARD_UNROLL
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
  for (int64_t first = 0; first < kTilePixels; first += kLanes) {
    FloatVector parts[kLanes];
    SARD_UNROLL
    for (int64_t pixel = first; pixel < first + kLanes; ++pixel) {
      const int64_t y = std::min(pixel / kOutputSide, rows - 1);
      const int64_t x = std::min(pixel % kOutputSide, columns - 1);
      parts[pixel - first] = across[y][x] + across[y + 1][x] + across[y + 2][x];
    }
    if (!hn::AllTrue(kFloats, hn::Ge(sums_of_lanes(parts), splat(needed)))) return false;
  }
  return true;
}

// In vectors.
Strips panels_of(int64_t outputs) { return {ceil_div(outputs, kLanes), kTileVectors}; }

// The panels of one point after another.
Array<float> transform_weights(const FlatFilter& filter) {
  const int64_t depth = 9 * filter.inputs;
  const MatrixView source = MatrixView::dense(filter.data, filter.outputs, depth).transposed();
  const int64_t stride = checked_mul(filter.inputs, round_up(filter.outputs, kLanes));
  const Array<float> points(kPoints * stride);
  const Array<float> taps(depth * kPanelWidth);
  const Strips panels = panels_of(filter.outputs);
  for (int64_t panel = 0; panel < panels.count; ++panel) {
    const int64_t first = panels.begin(panel) * kLanes;
    const int64_t width = panels.height(panel) * kLanes;
    read_panel(source, first, width, taps.data());
    transform_panel(taps.data(), width, filter.inputs, &points[first * filter.inputs], stride,
                    width);
  }
  return points;
}

class WinogradConvolution final : public Convolution {
 public:
  SARD_ARCHIVABLE(WinogradConvolution, inputs_, depth_, outputs_, weights_, plain_, guard_.credit,
                  guard_.hazard, zeros_, origins_, targets_)

  WinogradConvolution(const Filter& filter, const FlatFilter& flat, WinogradGuard guard)
      : inputs_(filter.inputs),
        depth_(flat.inputs),
        outputs_(filter.outputs),
        weights_(transform_weights(flat)),
        plain_(make_indirect_convolution(filter)),
        guard_(std::move(guard)),
        zeros_(std::max(inputs_, outputs_), 0.0F) {
    for (int64_t tile = 0; tile < kMostBlockTiles; ++tile) {
      origins_[tile] = tile * depth_;
      targets_[tile] = tile * outputs_;
    }
  }

  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const override {
    if (!winograd_pays(window, inputs_, outputs_))
      return plain_->scratch_size(window, batch, threads);
    const BlockSchedule blocks = schedule_tiles(window, batch, threads);
    return block_floats(window, blocks) * blocks.scratch_copies();
  }

  void run(const ConvolutionCall& call) const override {
    if (!winograd_pays(call.window, inputs_, outputs_)) return plain_->run(call);
    const BlockSchedule blocks = schedule_tiles(call.window, call.batch, call.threads);
    const int64_t input_plane = plane_size(blocks, depth_);
    const int64_t output_plane = plane_size(blocks, outputs_);
    const int64_t stride = block_floats(call.window, blocks);
    blocks.run([&](int64_t first, int64_t last, int copy, Threads threads) HWY_ATTR {
      float* factors = call.scratch + copy * stride;
      float* products = factors + kPoints * input_plane;
      std::array<bool, kMostBlockTiles> safe = {};
      std::array<Corner, kMostBlockTiles> corners;
      threads.for_each(last - first, [&](int64_t index, int) HWY_ATTR {
        const Corner& corner = corners[index] = corner_of(call.window, first + index);
        TilePixels<float> pixels;
        find_pixels(call.window, call.input, corner, inputs_, zeros_.data(), pixels);
        for (int64_t slice = 0; slice * inputs_ < depth_; ++slice)
          read_tile(pixels[slice], inputs_, factors + index * depth_ + slice * inputs_,
                    input_plane);
        safe[index] = is_safe(pixels, inputs_, guard_, corner.rows, corner.columns);
      });
      const int64_t safe_tiles = std::ranges::count(safe, true);
      threads.for_each(safe_tiles > 0 ? kPoints : 0, [&](int64_t point, int) HWY_ATTR {
        multiply(point, factors + point * input_plane, last - first,
                 products + point * output_plane);
      });
      threads.for_each(last - first, [&](int64_t index, int) HWY_ATTR {
        if (safe[index])
          write_tile(call, corners[index], outputs_, zeros_.data(), products + index * outputs_,
                     output_plane);
      });
      const auto unsafe =
          std::remove_if(corners.begin(), corners.begin() + (last - first),
                         [&](const Corner& one) { return safe[&one - corners.data()]; });
      sum_tiles(call, {corners.begin(), unsafe}, products + kPoints * output_plane, threads);
    });
  }

 private:
  int64_t block_floats(const Window& window, const BlockSchedule& blocks) const {
    return kPoints * (plane_size(blocks, depth_) + plane_size(blocks, outputs_)) +
           plain_->scratch_size(window, 1, blocks.inner_threads());
  }

  void multiply(int64_t point, const float* factors, int64_t tiles, float* products) const {
    const Strips panels = panels_of(outputs_);
    const StepRun run = {0, depth_, 0};
    for (int64_t panel = 0; panel < panels.count; ++panel) {
      const int64_t first = panels.begin(panel) * kLanes;
      const auto vectors = static_cast<int>(panels.height(panel));
      IndirectJob job = {
          .lanes = Lanes::kOutputs,
          .input = factors,
          .origins = origins_.data(),
          .targets = targets_.data(),
          .runs = {&run, 1},
          .weights = &weights_[point * (weights_.size() / kPoints) + first * depth_],
          .output = products + first,
          .columns = std::min(outputs_ - first, vectors * kLanes),
          .prefetch = reinterpret_cast<const std::byte*>(job.weights + vectors * kLanes * depth_),
          .prefetch_step = weight_prefetch_step(vectors, tiles),
          .input_prefetch_step = kTileRows};
      multiply_pixels(job, vectors, tiles);
    }
  }

  // Each thread's tiles go together, so that it reads the weights once.
  void sum_tiles(const ConvolutionCall& call, std::span<const Corner> corners, float* scratch,
                 Threads threads) const {
    const int64_t tiles = std::ssize(corners);
    const int64_t parts = std::min<int64_t>(threads.count(), tiles);
    const int64_t down = down_of(call.window).dilation * call.window.back().output;
    const int64_t across = call.window.back().dilation;
    threads.for_each(parts, [&](int64_t part, int worker) {
      std::array<Stretch, kMostBlockTiles * kTilePixels> stretches;
      size_t count = 0;
      for (int64_t tile = tiles * part / parts; tile < tiles * (part + 1) / parts; ++tile) {
        const Corner& corner = corners[tile];
        const int64_t length = across == 1 ? corner.columns : 1;
        for (int64_t y = 0; y < corner.rows; ++y) {
          for (int64_t x = 0; x < corner.columns; x += length)
            stretches[count++] = {corner.pixel + y * down + x * across, length};
        }
      }
      ConvolutionCall own = call;
      own.scratch = scratch + worker * plain_->scratch_size(call.window, 1, Threads());
      plain_->run_pixels(own, std::span(stretches).first(count));
    });
  }

  int64_t inputs_;
  int64_t depth_;  // the inputs of all the slices
  int64_t outputs_;
  Array<float> weights_;
  std::unique_ptr<PixelConvolution> plain_;  // for small images, and tiles that fail the check
  WinogradGuard guard_;
  Array<float> zeros_;
  std::array<int64_t, kMostBlockTiles> origins_;  // of each tile, within a point's factors
  std::array<int64_t, kMostBlockTiles> targets_;
};

}  // namespace

Convolution* new_winograd(const Filter& filter) {
  const FlatFilter flat(filter);
  std::optional<WinogradGuard> guard = guard_winograd(flat);
  return guard ? new WinogradConvolution(filter, flat, std::move(*guard)) : nullptr;
}

// The costs are in multiply-adds.
bool winograd_is_faster(const Window& window, int64_t inputs, int64_t outputs) {
  constexpr double kInputCost = 900;  // of a channel's transform and check
  constexpr double kOutputCost = 400;
  constexpr double kMostCachedWeights = 4 << 20;
  constexpr double kLeastGain = 1.1;
  const auto tiles = static_cast<double>(count_tiles(window, 1));
  const auto depth = static_cast<double>(slices_of(window) * inputs);
  const auto width = static_cast<double>(outputs);
  const double weights = kPoints * depth * width;
  // Fewer tiles wait for the weights.
  const double tiles_per_read = weights > kMostCachedWeights ? std::max<double>(kLanes, 8) : 8;
  const double cost = std::max(tiles, tiles_per_read) * weights +
                      tiles * (kInputCost * depth + kOutputCost * width);
  return cost * kLeastGain < taps_inside(window) * static_cast<double>(inputs) * width;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

bool winograd_pays(const Window& window, int64_t inputs, int64_t outputs) {
  return SARD_DISPATCH(winograd_is_faster)(window, inputs, outputs);
}

std::unique_ptr<Convolution> make_winograd_convolution(const Filter& filter) {
  return std::unique_ptr<Convolution>(SARD_DISPATCH(new_winograd)(filter));
}

}  // namespace sard::kernels
#endif
