// Splits a matrix product into cache blocks and register tiles.
#include "kernels/gemm.h"

#include <algorithm>
#include <array>
#include <utility>

#define SARD_KERNEL_FILE "kernels/gemm.cc"
#include "kernels/simd.h"

#include "kernels/gemm_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

// Partial sums are rounded once per block, so this must depend on nothing but the depth.
constexpr int64_t kMaxDepthBlock = 512;

// Multiply-adds below which a task does not pay for being handed to another thread.
constexpr int64_t kMinTaskWork = 100'000;

using GridFunction = void (*)(const TileGrid&);

template <Last kLast, int... kIndex>
GridFunction listed_grid(int64_t index, std::integer_sequence<int, kIndex...> /*indices*/) {
  static constexpr std::array<GridFunction, sizeof...(kIndex)> kGrids = {
      multiply_grid<kIndex / kTileVectors + 1, kIndex % kTileVectors + 1, kLast>...};
  return kGrids[index];
}

template <Last kLast = Last::kWhole>
GridFunction grid_function(int64_t rows, int64_t vectors) {
  return listed_grid<kLast>((rows - 1) * kTileVectors + vectors - 1,
                            std::make_integer_sequence<int, kTileRows * kTileVectors>());
}

// Tiles of up to kFewRows rows have this many vectors, where whole panels remain.
constexpr int kFewRows = 3;
constexpr std::array<int, kFewRows> kWideVectors = {8, 2 * kTileVectors, 2 * kTileVectors};
constexpr std::array<GridFunction, kFewRows> kWideGrids = {multiply_grid<1, kWideVectors[0]>,
                                                           multiply_grid<2, kWideVectors[1]>,
                                                           multiply_grid<3, kWideVectors[2]>};

void skip_strips(TileGrid& grid, int64_t strips, int64_t height) {
  grid.a += strips * height * grid.a_stride;
  grid.c += strips * height * grid.c_stride;
  if (grid.addend != nullptr) grid.addend += strips * height * grid.addend_stride;
  grid.prefetch_offset += strips * grid.prefetched_by_strip();
}

// Without masks, tiles whose last vector is not whole go through buffers, one at a time.
void multiply_ragged_tiles(TileGrid grid, int64_t height, int64_t columns) {
#if HWY_TARGET == HWY_AVX3
  const int64_t vectors = ceil_div(columns, kLanes);
  grid.last_lanes = columns % kLanes;
  (grid.last_lanes > kLanes / 2 ? grid_function<Last::kPart>(height, vectors)
                                : grid_function<Last::kHalfAtMost>(height, vectors))(grid);
#else
  HWY_ALIGN float buffer[kTileRows * kPanelWidth];
  HWY_ALIGN float bias[kPanelWidth];
  const auto load_row = [&](const float* from, float* to) HWY_ATTR {
    for (int64_t column = 0; column < columns; column += kLanes) {
      hn::Store(load_first(from + column, std::min(kLanes, columns - column)), kFloats,
                to + column);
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
    tile.prefetch_offset = grid.prefetch_offset;
    grid_function(height, ceil_div(columns, kLanes))(tile);
    for (int64_t row = 0; row < height; ++row)
      std::copy_n(buffer + row * kPanelWidth, columns, grid.c + row * grid.c_stride);
    skip_strips(grid, 1, height);
  }
#endif
}

// The widest tiles that fit, and then narrower ones.
void multiply_strips(TileGrid grid, int64_t height, int64_t columns) {
  const auto take = [&](GridFunction function, int64_t width) HWY_ATTR {
    grid.tiles = columns / width;
    function(grid);
    const int64_t done = grid.tiles * width;
    columns -= done;
    grid.b += done / kPanelWidth * grid.panel_stride;
    grid.c += done;
    if (grid.bias != nullptr) grid.bias += done;
    if (grid.addend != nullptr) grid.addend += done;
  };
  if (height <= kFewRows) take(kWideGrids[height - 1], kWideVectors[height - 1] * kLanes);
  if (columns >= kPanelWidth) take(grid_function(height, kTileVectors), kPanelWidth);
  grid.tiles = 1;
  if (columns % kLanes != 0) {
    multiply_ragged_tiles(grid, height, columns);
  } else if (columns > 0) {
    grid_function(height, columns / kLanes)(grid);
  }
}

struct Range {
  int64_t begin;
  int64_t end;
};

// Piece `index` of `count` nearly equal pieces of [0, size), cut at multiples of `unit`.
Range piece(int64_t size, int64_t unit, int64_t index, int64_t count) {
  if (count == 1) return {0, size};
  const int64_t units = ceil_div(size, unit);
  return {units * index / count * unit, std::min(size, units * (index + 1) / count * unit)};
}

// A block of B stays in the second-level cache while the strips of A pass by.
class Product {
 public:
  Product(const float* a, int64_t a_stride, const Panels& b, float* c, int64_t c_stride,
          const Epilogue& epilogue)
      : a_(a),
        a_stride_(a_stride),
        b_(b),
        c_(c),
        c_stride_(c_stride),
        epilogue_(epilogue),
        depth_block_(
            b.depth <= kMaxDepthBlock
                ? b.depth
                : round_up(ceil_div(b.depth, ceil_div(b.depth, kMaxDepthBlock)), kLineFloats)) {}

  // The block in use and the one that is being fetched take half of the cache.
  int64_t columns_in_cache() const {
    return std::max(kPanelWidth, level2_floats() / 4 / std::max<int64_t>(depth_block_, 128));
  }

  // These rows of A stay in the cache too, from one block of B to the next. Where all of B stays,
  // few rows at a time keep C close for its activation.
  int64_t rows_in_cache() const {
    if (b_stays_cached()) return int64_t{8} * kTileRows;
    return std::clamp<int64_t>(level2_floats() * 3 / 8 / b_.depth, int64_t{8} * kTileRows,
                               int64_t{20} * kTileRows);
  }

  void compute(Range rows, Range columns) const {
    int64_t begin = 0;
    do {
      const int64_t end = std::min(b_.depth, begin + depth_block_);
      sweep(rows, columns, {begin, end});
      begin = end;
    } while (begin < b_.depth);
  }

 private:
  static int64_t level2_floats() { return cache_sizes().level2 / int64_t{sizeof(float)}; }

  bool b_stays_cached() const { return b_.depth * b_.columns <= level2_floats() / 4; }

  // The bytes from a block to the one that is read after it. Past the matrix's end, that is
  // whatever was packed behind it: in a batch of products, the next one.
  int64_t next_block(Range columns, Range depth) const {
    const int64_t width = round_up(columns.end - columns.begin, kPanelWidth);
    const int64_t floats = depth.end < b_.depth ? depth_block_ * kPanelWidth
                                                : width * b_.depth - depth.begin * kPanelWidth;
    return floats * int64_t{sizeof(float)};
  }

  void sweep(Range rows, Range columns, Range depth) const {
    const bool first = depth.begin == 0;
    const bool last = depth.end == b_.depth;
    const Activation& activation = epilogue_.activation;
    float* c = c_ + rows.begin * c_stride_ + columns.begin;
    const float* addend = epilogue_.addend;
    if (addend != nullptr) addend += rows.begin * epilogue_.addend_stride + columns.begin;
    // Strips of nearly equal height, since a short one has too few sums to keep the units busy.
    const int64_t row_count = rows.end - rows.begin;
    const int64_t strips = ceil_div(row_count, kTileRows);
    const int64_t short_height = row_count / strips;
    const int64_t tall_strips = row_count - short_height * strips;
    TileGrid grid = {
        .a = a_ + rows.begin * a_stride_ + depth.begin,
        .a_stride = a_stride_,
        .b = b_.data + columns.begin * b_.depth + depth.begin * kPanelWidth,
        .panel_stride = b_.depth * kPanelWidth,
        .depth = depth.end - depth.begin,
        .c = c,
        .c_stride = c_stride_,
        .bias = first && epilogue_.bias != nullptr ? epilogue_.bias + columns.begin : nullptr,
        .addend = first ? addend : c,
        .addend_stride = first ? epilogue_.addend_stride : c_stride_,
        .clamps = last && activation.kind == Activation::Kind::kClamp,
        .low = activation.alpha,
        .high = activation.beta,
        .prefetch_offset = next_block(columns, depth),
        .prefetch_step =
            ceil_div(kDepthUnroll * kPanelWidth * sizeof(float) / kPrefetchesPerUnroll, strips)};
    if (b_stays_cached() && rows.begin > 0) grid.prefetch_step = 0;
    const int64_t width = columns.end - columns.begin;
    if (tall_strips > 0) {
      grid.strips = tall_strips;
      multiply_strips(grid, short_height + 1, width);
      skip_strips(grid, tall_strips, short_height + 1);
    }
    grid.strips = strips - tall_strips;
    multiply_strips(grid, short_height, width);
    if (last && !grid.clamps && activation.kind != Activation::Kind::kIdentity)
      activate_rows(activation, c, row_count, width, c_stride_);
  }

  const float* a_;
  int64_t a_stride_;
  const Panels& b_;
  float* c_;
  int64_t c_stride_;
  const Epilogue& epilogue_;
  int64_t depth_block_;
};

}  // namespace

void gemm(const float* a, int64_t a_stride, int64_t rows, const Panels& b, float* c,
          int64_t c_stride, const Epilogue& epilogue, Threads threads) {
  const Product product(a, a_stride, b, c, c_stride, epilogue);
  const int64_t column_unit = rows <= kFewRows ? kWideVectors[rows - 1] * kLanes : kPanelWidth;
  const int64_t column_units = ceil_div(b.columns, column_unit);
  int64_t column_blocks = std::min(column_units, ceil_div(b.columns, product.columns_in_cache()));
  int64_t row_blocks = std::max<int64_t>(1, rows / product.rows_in_cache());
  // Few rows are bound by reading B, and cost as much as a whole tile.
  const double work = static_cast<double>(std::max<int64_t>(rows, kTileRows)) *
                      static_cast<double>(b.columns * b.depth);
  const auto worthwhile_tasks =
      static_cast<int64_t>(std::min(work / kMinTaskWork, 4.0 * threads.count()));
  if (worthwhile_tasks < 2) threads = Threads();
  // Neighbouring tasks share a thread, and so its cache: it should hold a part of the larger side.
  const bool by_rows = rows >= b.columns || row_blocks > 2;
  if (threads.count() > 1) {
    const auto split = [&](int64_t blocks, int64_t others, int64_t most) {
      const int64_t wanted = std::max(blocks, ceil_div(worthwhile_tasks, others));
      return std::min(most, round_up(wanted, threads.count()));
    };
    if (!by_rows) column_blocks = split(column_blocks, row_blocks, column_units);
    if (by_rows || row_blocks * column_blocks < threads.count())
      row_blocks = split(row_blocks, column_blocks, ceil_div(rows, kTileRows));
  }
  threads.for_each(row_blocks * column_blocks, [&](int64_t task, int) HWY_ATTR {
    const int64_t row_block = by_rows ? task / column_blocks : task % row_blocks;
    const int64_t column_block = by_rows ? task % column_blocks : task / row_blocks;
    product.compute(piece(rows, kTileRows, row_block, row_blocks),
                    piece(b.columns, column_unit, column_block, column_blocks));
  });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void gemm(const float* a, int64_t a_stride, int64_t rows, const Panels& b, float* c,
          int64_t c_stride, const Epilogue& epilogue, Threads threads) {
  if (rows > 0 && b.columns > 0)
    SARD_DISPATCH(gemm)(a, a_stride, rows, b, c, c_stride, epilogue, threads);
}

}  // namespace sard::kernels
#endif
