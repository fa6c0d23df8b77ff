#include "kernels/conv/direct.h"

#include <array>

#include "kernels/gemm/float_microkernel.h"

#define SARD_KERNEL_FILE "kernels/conv/direct.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/float_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kPiecePixels = 40 * kTileRows;

// A stretch of a patch that is contiguous in the input. Both offsets are in floats.
struct Run {
  int64_t input;
  int64_t weights;
};

// `grid.depth` is the length of a run.
template <int kVectors, Last kLast>
HWY_FLATTEN void multiply_runs(const TileGrid& grid, std::span<const Run> runs) {
  for (int64_t strip = 0; strip < grid.strips; ++strip) {
    FloatVector sums[kTileRows][kVectors];
    start_tile<kLast>(grid, strip * kTileRows, 0, sums);
    const float* rows[kTileRows];
    SARD_UNROLL
    for (int row = 0; row < kTileRows; ++row)
      rows[row] = grid.a + (strip * kTileRows + row) * grid.a_stride;
    for (const Run& run : runs) {
      const float* b = static_cast<const float*>(grid.b) + run.weights;
      const int64_t end = run.input + grid.depth;
#pragma GCC unroll 2
      for (int64_t index = run.input; index < end; ++index, b += kPanelWidth)
        multiply_step<kLast>(rows, index, b, 0, sums);
    }
    finish_tile<kLast>(grid, strip * kTileRows, 0, sums);
  }
}

template <int kVectors = kTileVectors>
void multiply_panel(TileGrid& grid, int64_t columns, std::span<const Run> runs) {
  grid.last_lanes = columns - (kVectors - 1) * kLanes;
  if constexpr (kVectors > 1) {
    if (grid.last_lanes <= 0) return multiply_panel<kVectors - 1>(grid, columns, runs);
  }
  if (grid.last_lanes >= kLanes) return multiply_runs<kVectors, Last::kWhole>(grid, runs);
  if (grid.last_lanes > kLanes / 2) return multiply_runs<kVectors, Last::kPart>(grid, runs);
  multiply_runs<kVectors, Last::kHalfAtMost>(grid, runs);
}

// Some pixels of one line of the output, in strips. The last strip overlaps the one before it.
class Piece {
 public:
  Piece(const ConvolutionCall& call, const PackedMatrix& weights, int64_t line, float* scratch)
      : call_(call),
        weights_(weights),
        along_(call.window.back()),
        channels_(weights.depth / tap_count(call.window)),
        joined_taps_(along_.dilation == 1 ? along_.kernel : 1),
        line_(line),
        patches_(scratch) {
    Run* runs = reinterpret_cast<Run*>(scratch + round_up(kTileRows * weights.depth, kLineFloats));
    Run* end = runs;
    for_each_source_line(call.window, line, [&](int64_t kernel_line, int64_t input_line) {
      for (int64_t tap = 0; tap < along_.kernel; tap += joined_taps_) {
        *end++ = {(input_line * along_.input + tap * along_.dilation) * channels_,
                  (kernel_line * along_.kernel + tap) * channels_ * kPanelWidth};
      }
    });
    runs_ = {runs, end};
  }

  void convolve(int64_t begin, int64_t end) const {
    const int64_t inside_begin = along_.positions_below(0, 0);
    const int64_t inside_end =
        std::min(end, along_.positions_below(along_.kernel - 1, along_.input));
    for (int64_t next = begin; next < end;) {
      const int64_t first = std::min(next, end - kTileRows);
      int64_t strips = first < inside_begin ? 0 : (inside_end - first) / kTileRows;
      if (strips > 0) {
        multiply({.a = call_.input + along_.source(first, 0) * channels_,
                  .a_stride = along_.stride * channels_,
                  .depth = joined_taps_ * channels_,
                  .strips = strips},
                 first, runs_);
      } else {
        strips = 1;
        multiply_edge(first);
      }
      next = first + strips * kTileRows;
    }
    const Activation& activation = call_.epilogue.activation;
    float* output = call_.output + offset_of(begin);
    if (activation.kind != Activation::Kind::kClamp)
      activate(activation, output, output, (end - begin) * weights_.columns);
  }

 private:
  int64_t offset_of(int64_t position) const {
    return (line_ * along_.output + position) * weights_.columns;
  }

  void multiply_edge(int64_t first) const {
    const int64_t pixel = line_ * along_.output + first;
    const int64_t pixel_bytes = channels_ * int64_t{sizeof(float)};
    im2col(call_.window, {call_.input, pixel_bytes, pixel_bytes}, pixel, pixel + kTileRows,
           patches_);
    constexpr std::array<Run, 1> kWhole = {};
    multiply({.a = patches_, .a_stride = weights_.depth, .depth = weights_.depth, .strips = 1},
             first, kWhole);
  }

  void multiply(TileGrid grid, int64_t first, std::span<const Run> runs) const {
    const Epilogue& epilogue = call_.epilogue;
    grid.c_stride = grid.addend_stride = weights_.columns;
    grid.clamps = epilogue.activation.kind == Activation::Kind::kClamp;
    grid.low = epilogue.activation.alpha;
    grid.high = epilogue.activation.beta;
    for (int64_t column = 0; column < weights_.columns; column += kPanelWidth) {
      grid.b = weights_.panels + column / kPanelWidth * weights_.panel_bytes;
      grid.c = call_.output + offset_of(first) + column;
      if (epilogue.bias != nullptr) grid.bias = epilogue.bias + column;
      if (epilogue.addend != nullptr) grid.addend = epilogue.addend + offset_of(first) + column;
      multiply_panel(grid, weights_.columns - column, runs);
    }
  }

  const ConvolutionCall& call_;
  const PackedMatrix& weights_;
  WindowAxis along_;
  int64_t channels_;
  int64_t joined_taps_;
  int64_t line_;
  float* patches_;
  std::span<const Run> runs_;
};

}  // namespace

// One strip's patches, and the runs.
int64_t direct_worker_floats(const Window& window, const PackedMatrix& weights) {
  return round_up(kTileRows * weights.depth, kLineFloats) +
         round_up(tap_count(window) * int64_t{sizeof(Run) / sizeof(float)}, kLineFloats);
}

void convolve_directly(const ConvolutionCall& call, const PackedMatrix& weights) {
  const int64_t width = call.window.back().output;
  const int64_t pieces = std::max<int64_t>(1, width / kPiecePixels);
  const int64_t count = call.batch * output_pixels(call.window) / width * pieces;
  const int64_t grain = rows_per_task(width / pieces * weights.depth * weights.columns / 8);
  const int64_t worker_floats = direct_worker_floats(call.window, weights);
  call.threads.for_each(ceil_div(count, grain), [&](int64_t task, int worker) HWY_ATTR {
    for (int64_t index = task * grain; index < std::min(count, (task + 1) * grain); ++index) {
      const int64_t piece = index % pieces;
      Piece(call, weights, index / pieces, call.scratch + worker * worker_floats)
          .convolve(piece * kPiecePixels, piece + 1 < pieces ? (piece + 1) * kPiecePixels : width);
    }
  });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

// The weights, which each strip reads, must stay close.
bool may_convolve_directly(int64_t depth, int64_t columns) {
  return depth > 0 && depth <= 1024 && columns <= 64;
}

// Lines must be long beside their ends.
bool suits_direct_convolution(const Window& window, const PackedMatrix& weights) {
  return window.back().output >= 48 && may_convolve_directly(weights.depth, weights.columns) &&
         weights.kernel == &float_microkernel();
}

int64_t direct_scratch_size(const Window& window, const PackedMatrix& weights, Threads threads) {
  return SARD_DISPATCH(direct_worker_floats)(window, weights) * threads.count();
}

void convolve_directly(const ConvolutionCall& call, const PackedMatrix& weights) {
  SARD_DISPATCH(convolve_directly)(call, weights);
}

}  // namespace sard::kernels
#endif
