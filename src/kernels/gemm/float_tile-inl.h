// The innermost loop of matrix products: one tile of C, summed in registers.
#if defined(SARD_KERNELS_GEMM_FLOAT_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_GEMM_FLOAT_TILE_INL_H
#undef SARD_KERNELS_GEMM_FLOAT_TILE_INL_H
#else
#define SARD_KERNELS_GEMM_FLOAT_TILE_INL_H
#endif

#include "kernels/gemm/gemm.h"
#include "kernels/gemm/tile_shape-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

inline constexpr int kDepthUnroll = 8;
// Enough that two strips, between them, touch every line of the next block.
inline constexpr int kPrefetchesPerUnroll =
    std::max<int>(1, kDepthUnroll* kPanelWidth / kLineFloats / 2);

// A part of C: `strips` times `tiles` tiles of one size, side by side within a strip.
struct TileGrid {
  const float* a;
  int64_t a_stride;
  const void* b;
  int64_t panel_stride;  // in weights
  int64_t depth;
  int64_t strips;
  int64_t tiles;
  int64_t last_lanes;  // of a tile's last vector
  float* c;
  int64_t c_stride;
  const float* bias;
  const float* addend;
  int64_t addend_stride;
  bool clamps;
  float low;
  float high;
  // Weights come from far away, so the strips take turns at fetching those that are needed next,
  // which begin here, and lie this many bytes apart for neighbouring panels.
  const std::byte* prefetch;
  int64_t prefetch_stride;
  int64_t prefetch_step;  // 0 for none

  int64_t prefetched_by_strip() const {
    return depth / kDepthUnroll * kPrefetchesPerUnroll * prefetch_step;
  }
};

// GCC keeps an array in memory if it sees an element's address taken.
HWY_INLINE FloatVector accumulated(FloatVector sum, FloatVector left, FloatVector right) {
  accumulate(sum, left, right);
  return sum;
}

#if HWY_TARGET == HWY_NEON
// Arm multiplies by a lane, and only the load of one takes an offset.
HWY_INLINE float broadcast(float value) { return value; }

HWY_INLINE FloatVector accumulated(FloatVector sum, float left, FloatVector right) {
  asm volatile("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(sum.raw) : "w"(right.raw), "w"(left));
  return sum;
}
#else
// On AMD's cores, the form of this load for floats takes an arithmetic unit too.
HWY_INLINE FloatVector broadcast(const float& value) {
#if HWY_TARGET == HWY_AVX3
  __m512 vector;
  asm("vpbroadcastd %1, %0" : "=v"(vector) : "m"(value));
  return {vector};
#else
  return hn::Set(kFloats, value);
#endif
}
#endif

using Broadcast = decltype(broadcast(0.0F));

// A core that takes a vector in two halves does this in half the time.
HWY_INLINE FloatVector lower_half_accumulated(FloatVector sum, Broadcast left, FloatVector right) {
#if HWY_TARGET == HWY_AVX3 && !HWY_COMPILER_CLANG  // Clang picks a wrong register for %t.
  asm volatile("vfmadd231ps %t2, %t1, %t0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
  return sum;
#else
  return accumulated(sum, left, right);
#endif
}

// How much of a tile's last vector counts.
enum class Last { kWhole, kPart, kHalfAtMost };

template <int kVectors, Last kLast>
HWY_INLINE FloatVector load_columns(const float* line, int vector, int64_t last_lanes) {
  if (kLast == Last::kWhole || vector + 1 < kVectors)
    return hn::LoadU(kFloats, line + vector * kLanes);
  return load_first(line + vector * kLanes, last_lanes);
}

template <class Weight>
HWY_INLINE FloatVector load_weights(const Weight* weights) {
  if constexpr (std::is_same_v<Weight, float>) {
    return hn::Load(kFloats, weights);
  } else {
    return hn::PromoteTo(kFloats, hn::LoadU(hn::Rebind<Weight, FloatTag>(), weights));
  }
}

// More than kTileVectors vectors span several panels, which gives few rows enough independent sums.
template <Last kLast, int kRows, int kVectors, class Weight>
HWY_INLINE void multiply_step(const float* const (&rows)[kRows], int64_t index, const Weight* b,
                              int64_t panel_stride, FloatVector (&sums)[kRows][kVectors]) {
  FloatVector weights[kVectors];
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    weights[vector] =
        load_weights(b + vector / kTileVectors * panel_stride + vector % kTileVectors * kLanes);
  }
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const Broadcast factor = broadcast(rows[row][index]);
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      sums[row][vector] = kLast == Last::kHalfAtMost && vector + 1 == kVectors
                              ? lower_half_accumulated(sums[row][vector], factor, weights[vector])
                              : accumulated(sums[row][vector], factor, weights[vector]);
    }
  }
}

// Unless this is inlined at once, GCC finds that it has no effect, and drops the call.
template <int kRows, int kVectors>
HWY_INLINE void prefetch_tile(const float* line, int64_t stride) {
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row, line += stride) {
    SARD_UNROLL
    for (int64_t offset = 0; offset < kVectors * kLanes; offset += kLineFloats)
      __builtin_prefetch(line + offset);
  }
}

template <Last kLast, int kRows, int kVectors>
HWY_INLINE void start_tile(const TileGrid& grid, int64_t first_row, int64_t column,
                           FloatVector (&sums)[kRows][kVectors]) {
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    const FloatVector bias = grid.bias != nullptr ? load_columns<kVectors, kLast>(
                                                        grid.bias + column, vector, grid.last_lanes)
                                                  : hn::Zero(kFloats);
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) sums[row][vector] = bias;
  }
  if (grid.addend != nullptr) {
    prefetch_tile<kRows, kVectors>(grid.addend + first_row * grid.addend_stride + column,
                                   grid.addend_stride);
  }
}

template <Last kLast, int kRows, int kVectors>
HWY_INLINE void finish_tile(const TileGrid& grid, int64_t first_row, int64_t column,
                            FloatVector (&sums)[kRows][kVectors]) {
  const int64_t last_lanes = grid.last_lanes;
  const auto for_each_sum = [&](auto* line, int64_t stride, const auto& change) HWY_ATTR {
    line += first_row * stride + column;
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row, line += stride) {
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        sums[row][vector] = change(sums[row][vector], line, vector);
    }
  };
  if (grid.addend != nullptr) {
    for_each_sum(grid.addend, grid.addend_stride,
                 [=](FloatVector sum, const float* line, int vector) HWY_ATTR {
                   return hn::Add(sum, load_columns<kVectors, kLast>(line, vector, last_lanes));
                 });
  }
  if (grid.clamps) {
    const FloatVector low = hn::Set(kFloats, grid.low);
    const FloatVector high = hn::Set(kFloats, grid.high);
    for_each_sum(grid.c, 0,
                 [&](FloatVector sum, float*, int) HWY_ATTR { return clamp(sum, low, high); });
  }
  for_each_sum(grid.c, grid.c_stride, [=](FloatVector sum, float* line, int vector) HWY_ATTR {
    if (kLast == Last::kWhole || vector + 1 < kVectors) {
      hn::StoreU(sum, kFloats, line + vector * kLanes);
    } else {
      store_first(sum, line + vector * kLanes, last_lanes);
    }
    return sum;
  });
}

template <class Weight, int kRows, int kVectors, Last kLast>
HWY_INLINE void multiply_strip(const TileGrid& grid, int64_t strip) {
  const float* rows[kRows];
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) rows[row] = grid.a + (strip * kRows + row) * grid.a_stride;
  const int64_t depth = grid.depth;
  const std::byte* const share = grid.prefetch + strip * grid.prefetched_by_strip();
  for (int64_t tile = 0; tile < grid.tiles; ++tile) {
    FloatVector sums[kRows][kVectors];
    start_tile<kLast>(grid, strip * kRows, tile * kVectors * kLanes, sums);
    const Weight* b =
        static_cast<const Weight*>(grid.b) + tile * (kVectors / kTileVectors) * grid.panel_stride;
    const std::byte* prefetch = share + tile * grid.prefetch_stride;
    const int64_t prefetch_step = grid.prefetch_step;
    const int64_t panel_stride = grid.panel_stride;
    int64_t index = 0;
    for (; index + kDepthUnroll <= depth; index += kDepthUnroll) {
      if (kVectors <= kTileVectors && prefetch_step != 0) {
        SARD_UNROLL
        for (int line = 0; line < kPrefetchesPerUnroll; ++line, prefetch += prefetch_step)
          __builtin_prefetch(prefetch, 0, 2);
      }
      SARD_UNROLL
      for (int step = 0; step < kDepthUnroll; ++step, b += kPanelWidth) {
        multiply_step<kLast>(rows, index + step, b, panel_stride, sums);
      }
    }
    for (; index < depth; ++index, b += kPanelWidth)
      multiply_step<kLast>(rows, index, b, panel_stride, sums);
    finish_tile<kLast>(grid, strip * kRows, tile * kVectors * kLanes, sums);
  }
}

template <class Weight, int kRows, int kVectors, Last kLast = Last::kWhole>
HWY_FLATTEN void multiply_grid(const TileGrid& grid) {
  for (int64_t strip = 0; strip < grid.strips; ++strip)
    multiply_strip<Weight, kRows, kVectors, kLast>(grid, strip);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
