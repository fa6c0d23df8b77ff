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

// Where a tile has got to.
struct RecodedCursor {
  const float* chunk;
  const float* b;
  const char* prefetch;
};

// A run of a tile's steps that has sums of its own.
struct RecodedRun {
  RecodedCursor at;
  int64_t steps;
  bool is_first;
  bool is_last;
  alignas(kBufferAlignment) float earlier[kRecodedRows][kRecodedWidth];  // the sums before it
};

// A strip is a series of chunks, in which each row has Code::kLines lines. A step takes one lane of
// each of those, and as many rows of the panel.
template <class Code, int kRows>
SARD_AVX512_INLINE void sum_steps(RecodedCursor& at, int64_t steps, int64_t prefetch_step,
                                  Vector512 (&sums)[kRows][kRecodedVectors]) {
  constexpr int64_t kChunkFloats = int64_t{kRows} * Code::kLines * kLineFloats;
  constexpr int64_t kFetchedLines = (int64_t{kRows} * Code::kLines + kLineFloats - 1) / kLineFloats;
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) sums[row][0] = sums[row][1] = _mm512_setzero_ps();
  for (; steps > 0; steps -= kLineFloats, at.chunk += kChunkFloats) {
    const float* next_chunk = at.chunk + kChunkFloats;
    const float* end = at.chunk + std::min(steps, kLineFloats);
    for (const float* a = at.chunk; a != end; ++a) {
      SARD_UNROLL
      for (int line = 0; line < kFetchedLines; ++line, next_chunk += kLineFloats)
        __builtin_prefetch(next_chunk);
      // A lone strip has to ask for every line: leaving half to the hardware doubles its time.
      if (prefetch_step > kBufferAlignment) {
        SARD_UNROLL
        for (int line = 0; line < Code::kLines; ++line)
          __builtin_prefetch(at.prefetch + line * prefetch_step + kBufferAlignment, 0, 2);
      }
      Vector512 weights[kRecodedVectors][Code::kLines];
      SARD_UNROLL
      for (int line = 0; line < Code::kLines; ++line, at.prefetch += prefetch_step) {
        __builtin_prefetch(at.prefetch, 0, 2);
        SARD_UNROLL
        for (int vector = 0; vector < kRecodedVectors; ++vector, at.b += kLineFloats)
          weights[vector][line] = _mm512_load_ps(at.b);
      }
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row) {
        SARD_UNROLL
        for (int vector = 0; vector < kRecodedVectors; ++vector) {
          sums[row][vector] =
              Code::step(sums[row][vector], a + kLineFloats * Code::kLines * row, weights[vector]);
        }
      }
    }
  }
}

// Code::finish is given what follows the strip's chunks and the panel's rows.
template <class Code, int kRows>
SARD_AVX512 void multiply_run(const RecodedTile& tile, RecodedRun& run) {
  RecodedCursor at = run.at;
  Vector512 sums[kRows][kRecodedVectors];
  sum_steps<Code>(at, run.steps, tile.prefetch_step, sums);
  run.at = at;
  if (!run.is_first) {
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      sums[row][0] += _mm512_load_ps(run.earlier[row]);
      sums[row][1] += _mm512_load_ps(run.earlier[row] + kLineFloats);
    }
  }
  if (!run.is_last) {
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      _mm512_store_ps(run.earlier[row], sums[row][0]);
      _mm512_store_ps(run.earlier[row] + kLineFloats, sums[row][1]);
    }
    return;
  }
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const float* trailer = at.chunk + row * kLineFloats;
    sums[row][0] = Code::finish(sums[row][0], trailer, at.b);
    sums[row][1] = Code::finish(sums[row][1], trailer, at.b + kLineFloats);
  }
  store_tile(tile, sums);
}

// Runs of at most Code::kStepsPerRun steps bound the rounding errors.
template <class Code>
void multiply_recoded_tile(const RecodedTile& tile, int64_t rows, int64_t steps) {
  static constexpr auto kRuns = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{multiply_run<Code, kIndex + 1>...};
  }
  (std::make_integer_sequence<int, kRecodedRows>());
  RecodedRun run;
  run.at = {tile.strip, tile.panel, tile.prefetch};
  for (int64_t done = 0; done < steps; done += run.steps) {
    run.steps = std::min(steps - done, Code::kStepsPerRun);
    run.is_first = done == 0;
    run.is_last = done + run.steps == steps;
    kRuns[rows - 1](tile, run);
  }
}

}  // namespace sard::kernels

#endif
