// The register tile that the recodings share.
#pragma once

#include <array>
#include <utility>

#include "kernels/recoded_gemm.h"
#include "kernels/unroll.h"

namespace sard::kernels {

inline constexpr int kRecodedRows = 12;
inline constexpr int kRecodedVectors = 2;
inline constexpr int64_t kRecodedWidth = kRecodedVectors * kLineFloats;

struct RecodedTile {
  const float* strip;
  const float* panel;
  int64_t width;
  float* c;
  int64_t c_stride;
  const float* bias;
  const float* addend;
  int64_t addend_stride;
  // The strips take turns at fetching the next panel, each from here on and in these steps.
  const char* prefetch;
  int64_t prefetch_step;
};

// These give null where RecodedMatrix::make does.
std::unique_ptr<RecodedMatrix> make_bfloat16_matrix(std::span<const MatrixView> parts);
std::unique_ptr<RecodedMatrix> make_paired_matrix(std::span<const MatrixView> parts);

}  // namespace sard::kernels

#if defined(__x86_64__)

#include <immintrin.h>

#define SARD_AVX512 __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl")))
#define SARD_AVX512_INLINE SARD_AVX512 inline __attribute__((always_inline))

namespace sard::kernels {

// Without the attributes of __m512, which a template argument would lose.
using Vector512 = float __attribute__((vector_size(64)));

inline __mmask16 first_lanes(int64_t count) {
  return static_cast<__mmask16>((1U << std::clamp<int64_t>(count, 0, kLineFloats)) - 1);
}

template <int kRows>
SARD_AVX512_INLINE void store_tile(const RecodedTile& tile,
                                   Vector512 (&sums)[kRows][kRecodedVectors]) {
  SARD_UNROLL
  for (int vector = 0; vector < kRecodedVectors; ++vector) {
    const int64_t column = vector * kLineFloats;
    const __mmask16 lanes = first_lanes(tile.width - column);
    if (tile.bias != nullptr) {
      const Vector512 bias = _mm512_maskz_loadu_ps(lanes, tile.bias + column);
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row) sums[row][vector] += bias;
    }
    if (const float* addend = tile.addend) {
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row, addend += tile.addend_stride)
        sums[row][vector] += _mm512_maskz_loadu_ps(lanes, addend + column);
    }
  }
  const __mmask16 lanes[] = {first_lanes(tile.width), first_lanes(tile.width - kLineFloats)};
  const int64_t stride = tile.c_stride;
  float* c = tile.c;
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row, c += stride) {
    SARD_UNROLL
    for (int vector = 0; vector < kRecodedVectors; ++vector)
      _mm512_mask_storeu_ps(c + vector * kLineFloats, lanes[vector], sums[row][vector]);
  }
}

// A strip is a series of chunks, in which each row has Code::kLines lines. A step takes one lane of
// each of those, and as many rows of the panel. Code::finish is given what follows both.
template <class Code, int kRows>
SARD_AVX512 void multiply_recoded_tile(const RecodedTile& tile, int64_t steps) {
  constexpr int64_t kChunkFloats = int64_t{kRows} * Code::kLines * kLineFloats;
  constexpr int64_t kFetchedLines = (kRows * Code::kLines + kLineFloats - 1) / kLineFloats;
  Vector512 sums[kRows][kRecodedVectors];
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) sums[row][0] = sums[row][1] = _mm512_setzero_ps();
  const float* chunk = tile.strip;
  const float* b = tile.panel;
  const char* prefetch = tile.prefetch;
  const int64_t prefetch_step = tile.prefetch_step;
  for (; steps > 0; steps -= kLineFloats, chunk += kChunkFloats) {
    const float* next_chunk = chunk + kChunkFloats;
    const float* end = chunk + std::min(steps, kLineFloats);
    for (const float* a = chunk; a != end; ++a) {
      SARD_UNROLL
      for (int line = 0; line < kFetchedLines; ++line, next_chunk += kLineFloats)
        __builtin_prefetch(next_chunk);
      Vector512 weights[kRecodedVectors][Code::kLines];
      SARD_UNROLL
      for (int line = 0; line < Code::kLines; ++line, prefetch += prefetch_step) {
        __builtin_prefetch(prefetch, 0, 2);
        SARD_UNROLL
        for (int vector = 0; vector < kRecodedVectors; ++vector, b += kLineFloats)
          weights[vector][line] = _mm512_load_ps(b);
      }
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row) {
        SARD_UNROLL
        for (int vector = 0; vector < kRecodedVectors; ++vector) {
          sums[row][vector] =
              Code::step(sums[row][vector], a + row * Code::kLines * kLineFloats, weights[vector]);
        }
      }
    }
  }
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) Code::finish(sums[row], chunk + row * kLineFloats, b);
  store_tile(tile, sums);
}

template <class Code>
void multiply_recoded_tile(const RecodedTile& tile, int64_t rows, int64_t steps) {
  static constexpr auto kTiles = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{multiply_recoded_tile<Code, kIndex + 1>...};
  }
  (std::make_integer_sequence<int, kRecodedRows>());
  kTiles[rows - 1](tile, steps);
}

}  // namespace sard::kernels

#endif
