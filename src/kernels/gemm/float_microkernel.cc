// Covers a block with register tiles. Strips of A pass by, and each meets all the block's panels.
#include "kernels/gemm/float_microkernel.h"

#include <array>
#include <utility>

#define SARD_KERNEL_FILE "kernels/gemm/float_microkernel.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/float_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

using GridFunction = void (*)(const TileGrid&);

// Only floats have tiles that are narrower than a panel.
template <class Weight>
constexpr int kTileWidths = std::is_same_v<Weight, float> ? kTileVectors : 1;

template <class Weight, Last kLast, int... kIndex>
GridFunction listed_grid(int64_t index, std::integer_sequence<int, kIndex...> /*indices*/) {
  constexpr int kWidths = kTileWidths<Weight>;
  static constexpr std::array<GridFunction, sizeof...(kIndex)> kGrids = {
      multiply_grid<Weight, kIndex / kWidths + 1, kTileVectors - kIndex % kWidths, kLast>...};
  return kGrids[index];
}

// The tile has at least these vectors.
template <class Weight, Last kLast = Last::kWhole>
GridFunction grid_function(int64_t rows, int64_t vectors) {
  constexpr int kWidths = kTileWidths<Weight>;
  return listed_grid<Weight, kLast>((rows - 1) * kWidths + (kTileVectors - vectors) % kWidths,
                                    std::make_integer_sequence<int, kTileRows * kWidths>());
}

// Tiles of up to kFewRows rows have this many vectors, where whole panels remain.
constexpr int kFewRows = 3;
constexpr std::array<int, kFewRows> kWideVectors = {8, 2 * kTileVectors, 2 * kTileVectors};
template <class Weight>
constexpr std::array<GridFunction, kFewRows> kWideGrids = {
    multiply_grid<Weight, 1, kWideVectors[0]>, multiply_grid<Weight, 2, kWideVectors[1]>,
    multiply_grid<Weight, 3, kWideVectors[2]>};

void skip_strips(TileGrid& grid, int64_t strips, int64_t height) {
  grid.a += strips * height * grid.a_stride;
  grid.c += strips * height * grid.c_stride;
  if (grid.addend != nullptr) grid.addend += strips * height * grid.addend_stride;
  grid.prefetch += strips * grid.prefetched_by_strip();
}

// Tiles that are wider than what is left of C go through buffers, one at a time.
template <class Weight>
void multiply_through_buffers(TileGrid grid, int64_t height, int64_t columns) {
  HWY_ALIGN float buffer[kTileRows * kPanelWidth];
  HWY_ALIGN float bias[kPanelWidth];
  const auto load_row = [&](const float* from, float* to) HWY_ATTR {
    for (int64_t column = 0; column < kPanelWidth; column += kLanes) {
      hn::Store(load_first(from + column, std::clamp<int64_t>(columns - column, 0, kLanes)),
                kFloats, to + column);
    }
  };
  TileGrid tile = grid;
  tile.strips = 1;
  tile.c = buffer;
  tile.c_stride = tile.addend_stride = kPanelWidth;
  if (grid.addend != nullptr) tile.addend = buffer;
  if (grid.bias != nullptr) {
    load_row(grid.bias, bias);
    tile.bias = bias;
  }
  for (int64_t strip = 0; strip < grid.strips; ++strip) {
    for (int64_t row = 0; row < height && grid.addend != nullptr; ++row)
      load_row(grid.addend + row * grid.addend_stride, buffer + row * kPanelWidth);
    tile.a = grid.a;
    tile.prefetch = grid.prefetch;
    grid_function<Weight>(height, ceil_div(columns, kLanes))(tile);
    for (int64_t row = 0; row < height; ++row)
      std::copy_n(buffer + row * kPanelWidth, columns, grid.c + row * grid.c_stride);
    skip_strips(grid, 1, height);
  }
}

template <class Weight>
void multiply_last_panel(TileGrid& grid, int64_t height, int64_t columns) {
  if constexpr (std::is_same_v<Weight, float>) {
    const int64_t vectors = ceil_div(columns, kLanes);
    grid.last_lanes = columns % kLanes;
    if (grid.last_lanes == 0) return grid_function<float>(height, vectors)(grid);
#if HWY_TARGET == HWY_AVX3
    if (grid.last_lanes > kLanes / 2)
      return grid_function<float, Last::kPart>(height, vectors)(grid);
    return grid_function<float, Last::kHalfAtMost>(height, vectors)(grid);
#endif
  }
  multiply_through_buffers<Weight>(grid, height, columns);
}

// The widest tiles that fit, and then narrower ones.
template <class Weight>
void multiply_strips(TileGrid grid, int64_t height, int64_t columns) {
  const auto take = [&](GridFunction function, int64_t width) HWY_ATTR {
    grid.tiles = columns / width;
    function(grid);
    const int64_t done = grid.tiles * width;
    columns -= done;
    grid.b = static_cast<const Weight*>(grid.b) + done / kPanelWidth * grid.panel_stride;
    grid.prefetch += done / kPanelWidth * grid.prefetch_stride;
    grid.c += done;
    if (grid.bias != nullptr) grid.bias += done;
    if (grid.addend != nullptr) grid.addend += done;
  };
  if (height <= kFewRows) take(kWideGrids<Weight>[height - 1], kWideVectors[height - 1] * kLanes);
  if (columns >= kPanelWidth) take(grid_function<Weight>(height, kTileVectors), kPanelWidth);
  grid.tiles = 1;
  if (columns > 0) multiply_last_panel<Weight>(grid, height, columns);
}

template <class Weight>
void multiply_block(const GemmBlock& block, const Weight* panels, int64_t panel_stride,
                    const std::byte* next, int64_t next_bytes) {
  const Strips strips(block.rows, kTileRows);
  const Activation& activation = block.epilogue.activation;
  const int64_t prefetches = strips.count * (block.depth / kDepthUnroll) * kPrefetchesPerUnroll;
  TileGrid grid = {.a = reinterpret_cast<const float*>(block.a),
                   .a_stride = block.a_stride / int64_t{sizeof(float)},
                   .b = panels,
                   .panel_stride = panel_stride,
                   .depth = block.depth,
                   .c = block.c,
                   .c_stride = block.call.c_stride,
                   .bias = block.epilogue.bias,
                   .addend = block.epilogue.addend,
                   .addend_stride = block.epilogue.addend_stride,
                   .clamps = activation.kind == Activation::Kind::kClamp,
                   .low = activation.alpha,
                   .high = activation.beta,
                   .prefetch = next,
                   .prefetch_stride = block.call.b.panel_bytes};
  if (!block.panels_are_cached && prefetches > 0)
    grid.prefetch_step = ceil_div(next_bytes, prefetches);
  if (strips.taller > 0) {
    grid.strips = strips.taller;
    multiply_strips<Weight>(grid, strips.short_height + 1, block.columns);
    skip_strips(grid, strips.taller, strips.short_height + 1);
  }
  grid.strips = strips.count - strips.taller;
  multiply_strips<Weight>(grid, strips.short_height, block.columns);
}

// A block's weights, and those that are read after them. Past the matrix's end, that is whatever
// was packed behind it: in a batch of products, the next one.
template <class Weight>
struct BlockWeights {
  explicit BlockWeights(const GemmBlock& block)
      : panels(reinterpret_cast<const Weight*>(block.panels) + block.first_term * kPanelWidth),
        stride(block.call.b.depth * kPanelWidth),
        count(ceil_div(block.columns, kPanelWidth)),
        bytes(block.depth * kPanelWidth * int64_t{sizeof(Weight)}),
        next(block.first_term + block.depth < block.call.b.depth
                 ? reinterpret_cast<const std::byte*>(panels) + bytes
                 : block.panels + count * block.call.b.panel_bytes) {}

  const Weight* panels;
  int64_t stride;
  int64_t count;
  int64_t bytes;  // of each panel
  const std::byte* next;
};

template <class Weight>
void multiply_as_stored(const GemmBlock& block) {
  const BlockWeights<Weight> weights(block);
  multiply_block(block, weights.panels, weights.stride, weights.next, weights.bytes);
}

// Intel's cores widen with the units that multiply, so many rows should share that work.
template <class Weight>
void widen_and_multiply(const GemmBlock& block) {
  const BlockWeights<Weight> weights(block);
  auto* const floats = reinterpret_cast<float*>(block.work);
  const int64_t size = block.depth * kPanelWidth;
  for (int64_t panel = 0; panel < weights.count; ++panel) {
    const Weight* from = weights.panels + panel * weights.stride;
    float* to = floats + panel * size;
#pragma GCC unroll 4
    for (int64_t at = 0; at < size; at += kLanes)
      hn::Store(load_weights(from + at), kFloats, to + at);
  }
  multiply_block<float>(block, floats, size, weights.next, weights.bytes);
}

template <class Weight>
constexpr Microkernel describe() {
  return {.tile_rows = kTileRows,
          .panel_width = kPanelWidth,
          .gemv_width = kWideVectors[0] * kLanes,
          .a_bits = 32,
          .b_bits = 8 * sizeof(Weight),
          .fewest_block_rows = int64_t{8} * kTileRows,
          .most_block_rows = int64_t{20} * kTileRows,
          .most_block_depth = kMostFloatBlockDepth,
          .task_work = 100'000,
          .multiply = multiply_as_stored<Weight>,
          .clamps = true};
}

template <class Weight>
constexpr Microkernel kWidening = [] {
  Microkernel kernel = describe<float>();
  kernel.fewest_block_rows = kernel.most_block_rows = kUnpackedBlockRows;
  kernel.multiply = widen_and_multiply<Weight>;
  kernel.work_bytes = unpacked_bytes;
  return kernel;
}();

template <class Weight>
constexpr Microkernel kHalves = [] {
  Microkernel kernel = describe<Weight>();
  kernel.many_rows = 100;
  kernel.for_many_rows = &kWidening<Weight>;
  return kernel;
}();

}  // namespace

const Microkernel* find_float_microkernel(DType weights) {
  static constexpr Microkernel kFloat = describe<float>();
  if (weights == DType::kFloat32) return &kFloat;
  return weights == DType::kFloat16 ? &kHalves<hwy::float16_t> : &kHalves<hwy::bfloat16_t>;
}

void multiply_unpacked(const GemmBlock& block, const float* panels) {
  multiply_block(block, panels, block.depth * kPanelWidth, block.panels, 0);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

const Microkernel& float_microkernel(DType weights) {
  return *SARD_DISPATCH(find_float_microkernel)(weights);
}

void multiply_unpacked(const GemmBlock& block, const float* panels) {
  SARD_DISPATCH(multiply_unpacked)(block, panels);
}

}  // namespace sard::kernels
#endif
