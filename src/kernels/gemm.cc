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

using TileFunction = void (*)(const Tile&);

template <int... kIndex>
constexpr std::array<TileFunction, sizeof...(kIndex)> list_tiles(
    std::integer_sequence<int, kIndex...>) {
  return {multiply_tile<kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
}

constexpr auto kTiles = list_tiles(std::make_integer_sequence<int, kTileRows * kTileVectors>());

TileFunction tile_function(int64_t rows, int64_t vectors) {
  return kTiles[(rows - 1) * kTileVectors + vectors - 1];
}

// Tiles of up to kFewRows rows have this many vectors, where whole panels remain.
constexpr int kFewRows = 3;
constexpr std::array<int, kFewRows> kWideVectors = {8, 2 * kTileVectors, 2 * kTileVectors};
constexpr std::array<TileFunction, kFewRows> kWideTiles = {multiply_tile<1, kWideVectors[0]>,
                                                           multiply_tile<2, kWideVectors[1]>,
                                                           multiply_tile<3, kWideVectors[2]>};

// A tile whose last vector is not whole goes through buffers.
void multiply_ragged_tile(Tile tile, int64_t rows, int64_t columns) {
  HWY_ALIGN float buffer[kTileRows * kPanelWidth];
  HWY_ALIGN float bias[kPanelWidth];
  const auto load_row = [&](const float* from, float* to) HWY_ATTR {
    for (int64_t column = 0; column < columns; column += kLanes) {
      hn::Store(load_first(from + column, std::min(kLanes, columns - column)), kFloats,
                to + column);
    }
  };
  if (tile.bias != nullptr) {
    load_row(tile.bias, bias);
    tile.bias = bias;
  }
  if (tile.addend != nullptr) {
    for (int64_t row = 0; row < rows; ++row)
      load_row(tile.addend + row * tile.addend_stride, buffer + row * kPanelWidth);
    tile.addend = buffer;
    tile.addend_stride = kPanelWidth;
  }
  float* c = std::exchange(tile.c, buffer);
  const int64_t c_stride = std::exchange(tile.c_stride, kPanelWidth);
  tile_function(rows, ceil_div(columns, kLanes))(tile);
  for (int64_t row = 0; row < rows; ++row)
    std::copy_n(buffer + row * kPanelWidth, columns, c + row * c_stride);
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
                : round_up(ceil_div(b.depth, ceil_div(b.depth, kMaxDepthBlock)), kLineFloats)),
        b_stays_cached_(b.depth * b.columns * int64_t{sizeof(float)} <= cache_sizes().level2 / 4) {}

  bool b_stays_cached() const { return b_stays_cached_; }

  // Rows whose part of A stays in the second-level cache while the panels pass by.
  int64_t rows_in_cache() const {
    return std::clamp<int64_t>(
        cache_sizes().level2 * 5 / 8 / sizeof(float) / std::max<int64_t>(depth_block_, 1),
        kTileRows, 40 * kTileRows);
  }

  void compute(Range rows, Range columns) const {
    int64_t begin = 0;
    do {
      const int64_t end = std::min(b_.depth, begin + depth_block_);
      sweep(rows, columns, {begin, end});
      begin = end;
    } while (begin < b_.depth);
    const Activation::Kind kind = epilogue_.activation.kind;
    if (kind != Activation::Kind::kIdentity && kind != Activation::Kind::kClamp) {
      activate_rows(epilogue_.activation, c_ + rows.begin * c_stride_ + columns.begin,
                    rows.end - rows.begin, columns.end - columns.begin, c_stride_);
    }
  }

 private:
  const float* panel_at(int64_t column, int64_t depth) const {
    return b_.data + column * b_.depth + depth * kPanelWidth;
  }

  // What is read after this block of this panel. Past the matrix's end, that is whatever was packed
  // behind it: in a batch of products, the next one.
  const float* next_block(int64_t column, Range columns, Range depth) const {
    if (column + kPanelWidth < columns.end) return panel_at(column + kPanelWidth, depth.begin);
    return depth.end < b_.depth ? panel_at(columns.begin, depth.end)
                                : panel_at(column + kPanelWidth, 0);
  }

  void sweep(Range rows, Range columns, Range depth) const {
    const bool first = depth.begin == 0;
    const float* addend = first ? epilogue_.addend : c_;
    const float* bias = first ? epilogue_.bias : nullptr;
    // Tiles of nearly equal height, since a short one has too few sums to keep the units busy.
    const int64_t row_count = rows.end - rows.begin;
    const int64_t tiles = ceil_div(row_count, kTileRows);
    const int64_t short_height = row_count / tiles;
    const int64_t tall_tiles = row_count - short_height * tiles;
    Tile tile = {
        .a_stride = a_stride_,
        .panel_stride = b_.depth * kPanelWidth,
        .depth = depth.end - depth.begin,
        .c_stride = c_stride_,
        .addend_stride = first ? epilogue_.addend_stride : c_stride_,
        .clamps = depth.end == b_.depth && epilogue_.activation.kind == Activation::Kind::kClamp,
        .low = epilogue_.activation.alpha,
        .high = epilogue_.activation.beta,
        .prefetch_step =
            ceil_div(kDepthUnroll * kPanelWidth * sizeof(float) / kPrefetchesPerUnroll, tiles)};
    const int64_t wide_width =
        row_count <= kFewRows ? kWideVectors[row_count - 1] * kLanes : INT64_MAX;
    for (int64_t column = columns.begin, width = 0; column < columns.end; column += width) {
      const bool wide = wide_width <= columns.end - column;
      width = wide ? wide_width : std::min(kPanelWidth, columns.end - column);
      tile.b = panel_at(column, depth.begin);
      tile.bias = bias != nullptr ? bias + column : nullptr;
      tile.prefetch = reinterpret_cast<const char*>(next_block(column, columns, depth));
      for (int64_t index = 0, row = rows.begin; index < tiles; ++index) {
        const int64_t height = short_height + (index < tall_tiles ? 1 : 0);
        tile.a = a_ + row * a_stride_ + depth.begin;
        tile.c = c_ + row * c_stride_ + column;
        tile.addend = addend != nullptr ? addend + row * tile.addend_stride + column : nullptr;
        if (wide) {
          kWideTiles[height - 1](tile);
        } else if (width % kLanes == 0) {
          tile_function(height, width / kLanes)(tile);
        } else {
          multiply_ragged_tile(tile, height, width);
        }
        tile.prefetch += tile.depth / kDepthUnroll * kPrefetchesPerUnroll * tile.prefetch_step;
        row += height;
      }
    }
  }

  const float* a_;
  int64_t a_stride_;
  const Panels& b_;
  float* c_;
  int64_t c_stride_;
  const Epilogue& epilogue_;
  int64_t depth_block_;
  bool b_stays_cached_;
};

}  // namespace

void gemm(const float* a, int64_t a_stride, int64_t rows, const Panels& b, float* c,
          int64_t c_stride, const Epilogue& epilogue, Threads threads) {
  const Product product(a, a_stride, b, c, c_stride, epilogue);
  // A small B is read again for every few rows, so that A and C stream through in order.
  int64_t row_blocks =
      ceil_div(rows, product.b_stays_cached() ? 4 * kTileRows : product.rows_in_cache());
  const int64_t column_unit = rows <= kFewRows ? kWideVectors[rows - 1] * kLanes : kPanelWidth;
  // Blocks of C stay in cache between the blocks of the depth, and until their activation.
  const int64_t cached_columns =
      cache_sizes().level2 / 4 / sizeof(float) / ceil_div(rows, row_blocks);
  const int64_t column_units = ceil_div(b.columns, column_unit);
  int64_t column_blocks =
      std::min(column_units, ceil_div(b.columns, std::max(cached_columns, 16 * kPanelWidth)));
  // Few rows are bound by reading B, and cost as much as a whole tile.
  const double work = static_cast<double>(std::max<int64_t>(rows, kTileRows)) *
                      static_cast<double>(b.columns * b.depth);
  const auto worthwhile_tasks =
      static_cast<int64_t>(std::min(work / kMinTaskWork, 8.0 * threads.count()));
  if (worthwhile_tasks < 2) threads = Threads();
  if (threads.count() > 1 && row_blocks * column_blocks < worthwhile_tasks) {
    column_blocks =
        std::min(column_units, round_up(ceil_div(worthwhile_tasks, row_blocks), threads.count()));
    row_blocks = std::max(row_blocks, std::min(rows / kTileRows, worthwhile_tasks / column_blocks));
  }
  // Neighbouring tasks share a thread, and so its cache: it should hold a part of the larger side.
  const bool by_rows = rows >= b.columns || row_blocks > 2;
  const int64_t blocks_per_call =
      threads.count() > 1 ? ceil_div(row_blocks * column_blocks, 32 * threads.count()) : INT32_MAX;
  threads.for_range(
      row_blocks * column_blocks, blocks_per_call, [&](int64_t first, int64_t last) HWY_ATTR {
        for (int64_t task = first; task < last; ++task) {
          const int64_t row_block = by_rows ? task / column_blocks : task % row_blocks;
          const int64_t column_block = by_rows ? task % column_blocks : task / row_blocks;
          product.compute(piece(rows, 1, row_block, row_blocks),
                          piece(b.columns, column_unit, column_block, column_blocks));
        }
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
