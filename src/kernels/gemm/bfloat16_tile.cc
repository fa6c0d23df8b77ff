// Highway 1.0.3 has no true bfloat16 dot product, so this is written in intrinsics.
#include "kernels/gemm/bfloat16_tile.h"

#include <array>
#include <utility>

#include "base/cpu.h"
#include "kernels/simd/unroll.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define SARD_AVX512_BF16 __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,avx512bf16")))

namespace sard::kernels::bfloat16 {
namespace {

// Without the attributes of __m512, which a template argument would lose.
using Vector = float __attribute__((vector_size(64)));

constexpr int kVectors = kPanelWidth / kLineFloats;
constexpr int64_t kChunkDepth = 2 * kLineFloats;

__mmask16 first_lanes(int64_t count) {
  return static_cast<__mmask16>((1U << std::clamp<int64_t>(count, 0, kLineFloats)) - 1);
}

SARD_AVX512_BF16 inline __m512i round_both(__m512 first, __m512 second) {
  return reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(second, first));
}

SARD_AVX512_BF16 void round_row(const float* a, int64_t depth, float* line, int64_t line_stride) {
  for (; depth >= kChunkDepth; depth -= kChunkDepth, a += kChunkDepth, line += line_stride)
    _mm512_store_si512(line, round_both(_mm512_loadu_ps(a), _mm512_loadu_ps(a + kLineFloats)));
  if (depth == 0) return;
  _mm512_store_si512(
      line, round_both(_mm512_maskz_loadu_ps(first_lanes(depth), a),
                       _mm512_maskz_loadu_ps(first_lanes(depth - kLineFloats), a + kLineFloats)));
}

SARD_AVX512_BF16 void interleave_rows(const float* rows, int64_t steps, float* panel) {
  alignas(kBufferAlignment) uint16_t order[kChunkDepth];
  for (int lane = 0; lane < kChunkDepth; ++lane)
    order[lane] = static_cast<uint16_t>(lane / 2 + lane % 2 * kLineFloats);
  const __m512i interleave = _mm512_load_si512(order);
  for (; steps > 0; --steps, rows += 2 * kPanelWidth, panel += kPanelWidth) {
    for (int64_t column = 0; column < kPanelWidth; column += kLineFloats) {
      const __m512i both =
          round_both(_mm512_load_ps(rows + column), _mm512_load_ps(rows + kPanelWidth + column));
      _mm512_store_si512(panel + column, _mm512_permutexvar_epi16(interleave, both));
    }
  }
}

[[gnu::always_inline]] SARD_AVX512_BF16 inline Vector add_pair(Vector sum, const float* a,
                                                               Vector weights) {
  asm volatile("vdpbf16ps %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(weights), "m"(*a));
  return sum;
}

template <int kRows>
[[gnu::always_inline]] SARD_AVX512_BF16 inline void store_tile(const Tile& tile,
                                                               Vector (&sums)[kRows][kVectors]) {
  const __mmask16 lanes[] = {first_lanes(tile.width), first_lanes(tile.width - kLineFloats)};
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    const int64_t column = vector * kLineFloats;
    if (tile.bias != nullptr) {
      const Vector bias = _mm512_maskz_loadu_ps(lanes[vector], tile.bias + column);
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row) sums[row][vector] += bias;
    }
    if (const float* addend = tile.addend) {
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row, addend += tile.addend_stride)
        sums[row][vector] += _mm512_maskz_loadu_ps(lanes[vector], addend + column);
    }
  }
  const int64_t stride = tile.c_stride;
  float* c = tile.c;
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row, c += stride) {
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      _mm512_mask_storeu_ps(c + vector * kLineFloats, lanes[vector], sums[row][vector]);
  }
}

template <int kRows>
SARD_AVX512_BF16 void multiply_rows(const Tile& tile) {
  constexpr int64_t kChunkFloats = kRows * kLineFloats;
  Vector sums[kRows][kVectors];
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) sums[row][0] = sums[row][1] = _mm512_setzero_ps();
  const float* chunk = tile.strip;
  const float* b = tile.panel;
  const char* prefetch = tile.prefetch;
  const int64_t prefetch_step = tile.prefetch_step;
  for (int64_t steps = tile.steps; steps > 0; steps -= kLineFloats, chunk += kChunkFloats) {
    const float* next_chunk = chunk + kChunkFloats;
    const float* end = chunk + std::min(steps, kLineFloats);
    for (const float* a = chunk; a != end; ++a, b += kPanelWidth, next_chunk += kLineFloats) {
      __builtin_prefetch(next_chunk);
      __builtin_prefetch(prefetch, 0, 2);
      // A lone strip has to ask for every line: leaving half to the hardware doubles its time.
      if (prefetch_step > kBufferAlignment) __builtin_prefetch(prefetch + kBufferAlignment, 0, 2);
      prefetch += prefetch_step;
      const Vector weights[] = {_mm512_load_ps(b), _mm512_load_ps(b + kLineFloats)};
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row) {
        SARD_UNROLL
        for (int vector = 0; vector < kVectors; ++vector)
          sums[row][vector] = add_pair(sums[row][vector], a + row * kLineFloats, weights[vector]);
      }
    }
  }
  store_tile(tile, sums);
}

template <int... kIndex>
constexpr auto list_tiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{multiply_rows<kIndex + 1>...};
}

void round_strip(const float* a, int64_t a_stride, int64_t rows, int64_t depth, float* strip) {
  for (int64_t row = 0; row < rows; ++row)
    round_row(a + row * a_stride, depth, strip + row * kLineFloats, rows * kLineFloats);
}

void multiply_tile(const Tile& tile, int64_t rows) {
  static constexpr std::array kTiles = list_tiles(std::make_integer_sequence<int, kTileRows>());
  kTiles[rows - 1](tile);
}

}  // namespace
}  // namespace sard::kernels::bfloat16
#endif

namespace sard::kernels::bfloat16 {

Routines best_routines() {
#if defined(__x86_64__)
  if (has_cpu_features(kBfloat16Dot)) return {round_strip, interleave_rows, multiply_tile};
#endif
  return plain_routines();
}

}  // namespace sard::kernels::bfloat16
