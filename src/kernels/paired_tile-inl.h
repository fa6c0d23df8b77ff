// The innermost loop of paired matrix products, which exist for AVX-512 alone.
#if defined(SARD_KERNELS_PAIRED_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_PAIRED_TILE_INL_H
#undef SARD_KERNELS_PAIRED_TILE_INL_H
#else
#define SARD_KERNELS_PAIRED_TILE_INL_H
#endif

#include "kernels/float_loops-inl.h"
#include "kernels/gemm_tile-inl.h"
#include "kernels/paired_gemm.h"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

inline constexpr int64_t kPairedRows = 10;
inline constexpr int64_t kPairedWidth = PairedShape::kPanelWidth;
inline constexpr int64_t kChunk = PairedShape::kChunk;
inline constexpr int64_t kTripleBytes = 3 * kPairedWidth * sizeof(float);
inline constexpr int kPairedPrefetches = 3;  // for each triple

struct RowTerms {
  float scale;
  float term;  // the sum of a0 * a1, which is finite unless one of those is not
};

struct PairedTile {
  const float* a;  // [chunk][row][kChunk]
  int64_t chunk_stride;
  const RowTerms* row_terms;
  const float* b;
  const float* column_scales;
  const float* column_terms;
  int64_t triples;
  int64_t columns;
  float* c;
  int64_t c_stride;
  const float* bias;
  const float* addend;
  int64_t addend_stride;
  float low;  // infinite where nothing is clamped
  float high;
  const char* prefetch;  // The strips take turns at fetching the weights that are needed next.
  int64_t prefetch_step;

  void skip_rows(int64_t count) {
    a += count * round_up(3 * triples, kChunk);
    row_terms += count;
    c += count * c_stride;
    if (addend != nullptr) addend += count * addend_stride;
    prefetch += triples * kPairedPrefetches * prefetch_step;
  }
};

// Like `accumulate`, this keeps its place among the instructions.
HWY_INLINE FloatVector add_in_order(FloatVector left, FloatVector right) {
  __m512 sum;
  asm volatile("vaddps %2, %1, %0" : "=v"(sum) : "v"(left.raw), "v"(right.raw));
  return {sum};
}

template <int kRows, int kVectors>
HWY_INLINE void add_terms(const float* a, const float* b, FloatVector (&sums)[kRows][kVectors]) {
  FloatVector weights[kVectors];
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector)
    weights[vector] = hn::Load(kFloats, b + vector * kLanes);
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const FloatVector factor = broadcast(a[row * kChunk]);
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      sums[row][vector] = accumulated(sums[row][vector], factor, weights[vector]);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void add_pairs(const float* a, const float* b, FloatVector (&sums)[kRows][kVectors]) {
  FloatVector b0[kVectors];
  FloatVector b1[kVectors];
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    b0[vector] = hn::Load(kFloats, b + vector * kLanes);
    b1[vector] = hn::Load(kFloats, b + kPairedWidth + vector * kLanes);
  }
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const FloatVector a0 = broadcast(a[row * kChunk]);
    const FloatVector a1 = broadcast(a[row * kChunk + 1]);
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const FloatVector left = add_in_order(a0, b1[vector]);
      sums[row][vector] = accumulated(sums[row][vector], left, add_in_order(a1, b0[vector]));
    }
  }
}

template <bool kPairs, int kRows, int kVectors>
HWY_INLINE void add_triples(const PairedTile& tile, FloatVector (&sums)[kRows][kVectors]) {
  const float* b = tile.b;
  const char* prefetch = tile.prefetch;
  const int64_t prefetch_step = tile.prefetch_step;
  const float* chunk = tile.a;
  for (int64_t left = 3 * tile.triples; left > 0; left -= kChunk, chunk += tile.chunk_stride) {
    const float* end = chunk + std::min(left, kChunk);
    const float* a = chunk;
    do {
      // A lone strip has to ask for every line: leaving half to the hardware slows it.
      if (prefetch_step > kBufferAlignment) [[unlikely]] {
        SARD_UNROLL
        for (int line = 0; line < kPairedPrefetches; ++line)
          __builtin_prefetch(prefetch + (2 * line + 1) * kBufferAlignment, 0, 2);
      }
      SARD_UNROLL
      for (int line = 0; line < kPairedPrefetches; ++line, prefetch += prefetch_step)
        __builtin_prefetch(prefetch, 0, 2);
      if constexpr (kPairs) {
        add_pairs(a, b, sums);
      } else {
        add_terms(a, b, sums);
        add_terms(a + 1, b + kPairedWidth, sums);
      }
      add_terms(a + 2, b + 2 * kPairedWidth, sums);
      b += 3 * kPairedWidth;
    } while ((a += 3) != end);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void finish_paired(const PairedTile& tile, FloatVector (&sums)[kRows][kVectors]) {
  const __mmask16 last = hn::FirstN(kFloats, tile.columns - (kVectors - 1) * kLanes).raw;
  FloatVector scales[kVectors];
  FloatVector biases[kVectors];
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    const __mmask16 mask = tile.bias == nullptr ? 0 : vector + 1 < kVectors ? 0xFFFF : last;
    const float* bias = tile.bias == nullptr ? tile.column_scales : tile.bias;
    scales[vector] = hn::LoadU(kFloats, tile.column_scales + vector * kLanes);
    biases[vector] = {_mm512_maskz_loadu_ps(mask, bias + vector * kLanes)};
  }
  const FloatVector low = splat(tile.low);
  const FloatVector high = splat(tile.high);
  const RowTerms* row_terms = tile.row_terms;
  const float* addend = tile.addend;
  const int64_t addend_stride = tile.addend_stride;
  float* c = tile.c;
  const int64_t c_stride = tile.c_stride;
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const FloatVector row_scale = broadcast(row_terms[row].scale);
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const __mmask16 mask = vector + 1 < kVectors ? 0xFFFF : last;
      FloatVector sum =
          hn::MulAdd(sums[row][vector], hn::Mul(scales[vector], row_scale), biases[vector]);
      if (addend != nullptr) {
        const float* term = addend + row * addend_stride + vector * kLanes;
        sum = hn::Add(sum, FloatVector{_mm512_maskz_loadu_ps(mask, term)});
      }
      _mm512_mask_storeu_ps(c + row * c_stride + vector * kLanes, mask, clamp(sum, low, high).raw);
    }
  }
}

// Leaves `tile` at the strip after the last.
template <bool kPairs, int kRows, int kVectors>
HWY_FLATTEN void multiply_paired(PairedTile& tile, int64_t strips) {
  for (; strips > 0; --strips) {
    if (tile.addend != nullptr) prefetch_tile<kRows, kVectors>(tile.addend, tile.addend_stride);
    prefetch_tile<kRows, kVectors>(tile.c, tile.c_stride);
    FloatVector sums[kRows][kVectors];
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const FloatVector terms = hn::Neg(hn::LoadU(kFloats, tile.column_terms + vector * kLanes));
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row)
        sums[row][vector] = kPairs ? hn::Sub(terms, broadcast(tile.row_terms[row].term)) : splat(0);
    }
    add_triples<kPairs>(tile, sums);
    finish_paired(tile, sums);
    tile.skip_rows(kRows);
  }
}

// By height, and then by width.
template <bool kPairs, int... kIndex>
constexpr auto list_paired_tiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{multiply_paired<kPairs, kIndex / 2 + 1, kIndex % 2 + 1>...};
}

// A row with an infinity is summed the plain way, since its pairs would give NaN.
HWY_INLINE void multiply_paired_strips(PairedTile& tile, int64_t strips, int64_t height,
                                       bool is_finite) {
  constexpr auto kShapes = std::make_integer_sequence<int, 2 * kPairedRows>();
  static constexpr std::array kTiles = {list_paired_tiles<false>(kShapes),
                                        list_paired_tiles<true>(kShapes)};
  const auto multiply = [](bool pairs, int64_t rows, PairedTile& first, int64_t count) {
    pairs = pairs && !std::isnan(first.column_terms[0]);
    kTiles[pairs ? 1 : 0][(rows - 1) * 2 + (first.columns > kLanes ? 1 : 0)](first, count);
  };
  if (strips == 0) return;
  tile.chunk_stride = height * kChunk;
  if (is_finite) return multiply(true, height, tile, strips);
  for (; strips > 0; --strips, tile.skip_rows(height)) {
    PairedTile one = tile;
    for (int64_t row = 0; row < height; ++row) {
      one.a = tile.a + row * kChunk;
      multiply(std::isfinite(one.row_terms->term), 1, one, 1);
    }
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
