// The innermost loop of matrix products: one tile of C, summed in registers.
#if defined(SARD_KERNELS_GEMM_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_GEMM_TILE_INL_H
#undef SARD_KERNELS_GEMM_TILE_INL_H
#else
#define SARD_KERNELS_GEMM_TILE_INL_H
#endif

#include "kernels/gemm_shape-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

inline constexpr int kDepthUnroll = 4;
inline constexpr int64_t kLineFloats = 16;
// Enough that two tiles, between them, touch every line of the next panel.
inline constexpr int kPrefetchesPerUnroll =
    std::max<int>(1, kDepthUnroll* kPanelWidth / kLineFloats / 2);

struct Tile {
  const float* a;
  int64_t a_stride;
  const float* b;
  int64_t panel_stride;
  int64_t depth;
  float* c;
  int64_t c_stride;
  const float* bias;
  const float* addend;
  int64_t addend_stride;
  bool clamps;
  float low;
  float high;
  // Weights come from far away, so each tile fetches a part of those that are needed next.
  const char* prefetch;
  int64_t prefetch_step;
};

// More than kTileVectors vectors span several panels, which gives few rows enough independent sums.
template <int kRows, int kVectors>
HWY_INLINE void multiply_step(const float* const (&rows)[kRows], int64_t index, const float* b,
                              int64_t panel_stride, FloatVector (&sums)[kRows][kVectors]) {
  FloatVector weights[kVectors];
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    weights[vector] = hn::Load(
        kFloats, b + vector / kTileVectors * panel_stride + vector % kTileVectors * kLanes);
  }
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const FloatVector factor = hn::Set(kFloats, rows[row][index]);
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      sums[row][vector] = hn::MulAdd(factor, weights[vector], sums[row][vector]);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void finish_tile(const Tile& tile, FloatVector (&sums)[kRows][kVectors]) {
  const auto for_each_sum = [&](const auto& visit) HWY_ATTR {
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        visit(sums[row][vector], row, vector * kLanes);
    }
  };
  if (const float* bias = tile.bias) {
    for_each_sum([&](FloatVector& sum, int, int64_t column)
                     HWY_ATTR { sum = hn::Add(sum, hn::LoadU(kFloats, bias + column)); });
  }
  if (const float* addend = tile.addend) {
    for_each_sum(
        [&, stride = tile.addend_stride](FloatVector& sum, int row, int64_t column)
            HWY_ATTR { sum = hn::Add(sum, hn::LoadU(kFloats, addend + row * stride + column)); });
  }
  if (tile.clamps) {
    const FloatVector low = hn::Set(kFloats, tile.low);
    const FloatVector high = hn::Set(kFloats, tile.high);
    for_each_sum([&](FloatVector& sum, int, int64_t) HWY_ATTR { sum = clamp(sum, low, high); });
  }
  for_each_sum([c = tile.c, stride = tile.c_stride](FloatVector& sum, int row, int64_t column)
                   HWY_ATTR { hn::StoreU(sum, kFloats, c + row * stride + column); });
}

template <int kRows, int kVectors>
HWY_FLATTEN void multiply_tile(const Tile& tile) {
  FloatVector sums[kRows][kVectors];
  const float* rows[kRows];
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) {
    rows[row] = tile.a + row * tile.a_stride;
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) sums[row][vector] = hn::Zero(kFloats);
    SARD_UNROLL
    for (int64_t column = 0; column < kVectors * kLanes; column += kLineFloats) {
      __builtin_prefetch(tile.c + row * tile.c_stride + column);
      if (tile.addend != nullptr)
        __builtin_prefetch(tile.addend + row * tile.addend_stride + column);
    }
  }
  const float* b = tile.b;
  const char* prefetch = tile.prefetch;
  const int64_t prefetch_step = tile.prefetch_step;
  const int64_t panel_stride = tile.panel_stride;
  const int64_t depth = tile.depth;
  int64_t index = 0;
  for (; index + kDepthUnroll <= depth; index += kDepthUnroll) {
    if constexpr (kVectors <= kTileVectors) {
      SARD_UNROLL
      for (int line = 0; line < kPrefetchesPerUnroll; ++line, prefetch += prefetch_step) {
        __builtin_prefetch(prefetch, 0, 2);
      }
    }
    SARD_UNROLL
    for (int step = 0; step < kDepthUnroll; ++step, b += kPanelWidth) {
      multiply_step(rows, index + step, b, panel_stride, sums);
    }
  }
  for (; index < depth; ++index, b += kPanelWidth)
    multiply_step(rows, index, b, panel_stride, sums);
  finish_tile(tile, sums);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
