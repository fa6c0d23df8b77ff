// Winograd's F(4x4, 3x3): a 6x6 tile of the input takes 36 products per pair of channels, not 144.
#pragma once

#include <utility>

#include "kernels/conv/block_schedule.h"
#include "kernels/conv/window.h"
#include "kernels/gemm/gemm.h"
#include "kernels/simd/unroll.h"

namespace sard::kernels::winograd {

inline constexpr int kSide = 6;
inline constexpr int kOutputSide = 4;
inline constexpr int kPoints = kSide * kSide;
inline constexpr int64_t kMostBlockTiles = 30;
inline constexpr int64_t kMostSlices = 3;

// For each tap of an axis before the last two. Those taps count as further channels.
template <class T>
using TilePixels = const T* [kMostSlices][kSide][kSide];

inline int64_t slices_of(const Window& window) { return window.rank() > 2 ? window[0].kernel : 1; }

// Whether the last two axes are 3x3 with strides of 1, after at most one short axis.
inline bool has_tiles(const Window& window) {
  const int rank = window.rank();
  const auto is_plain_three = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation <= 64;
  };
  return (rank == 2 || rank == 3) && window[0].kernel <= kMostSlices &&
         std::ranges::all_of(window.from(rank - 2), is_plain_three);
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

// Those outside the image are `padding`.
template <class T>
void find_pixels(const Window& window, const T* input, const Corner& corner, int64_t channels,
                 const T* padding, TilePixels<T>& pixels) {
  const WindowAxis before = window.rank() > 2 ? window[0] : WindowAxis();
  const WindowAxis down = down_of(window);
  const WindowAxis across = window.back();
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
                                  ? input + (line * across.input + column) * channels
                                  : padding;
      }
    }
  }
}

}  // namespace sard::kernels::winograd
