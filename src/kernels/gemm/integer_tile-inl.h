// The innermost loop of integer products: one tile of sums, in registers.
#if defined(SARD_KERNELS_GEMM_INTEGER_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_GEMM_INTEGER_TILE_INL_H
#undef SARD_KERNELS_GEMM_INTEGER_TILE_INL_H
#else
#define SARD_KERNELS_GEMM_INTEGER_TILE_INL_H
#endif

#include <array>
#include <utility>

#include "kernels/gemm/byte_dot-inl.h"
#include "kernels/gemm/integer_epilogue-inl.h"
#include "kernels/gemm/integer_microkernel.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// The feature for a method's add_quads, if it has one.
constexpr CpuFeatures dot_instruction(TileMethod method) {
  if (method == TileMethod::kQuads && HWY_TARGET == HWY_WASM)
    return kByteInstructions & kByteMultiplyAdd;
  if (method == TileMethod::kSignedDot) return kSignedByteDot;
  return method == TileMethod::kVnni ? kByteDot : method == TileMethod::kMatrix ? kByteMatrix : 0;
}

// The other methods need registers for their partial results, and so do WebAssembly's runtimes.
constexpr int tile_rows(TileMethod method) {
  const bool is_tall = method >= TileMethod::kVnni || method == TileMethod::kPrewidened;
  return is_tall && HWY_TARGET != HWY_WASM ? 6 : 4;
}
constexpr bool takes_words(TileMethod method) { return method <= TileMethod::kPrewidened; }

inline constexpr int kPrefetchesPerQuad = kPanelWidth >= 64 ? 2 : 1;

struct IntegerTile {
  const uint8_t* a;  // rows of quads; or of their even pairs, and half a stride on, their odd pairs
  int64_t a_stride;
  const int32_t* b;
  int64_t quads;
  const int32_t* starts;  // of each column's sums
  int32_t* sums;          // rows of kPanelWidth
  // Weights come from far away, so the tiles take turns at fetching the next panel. Each quad
  // moves on by kPrefetchesPerQuad steps.
  const char* prefetch;
  int64_t prefetch_step;

  void skip_rows(int64_t rows) {
    a += rows * a_stride;
    prefetch += quads * kPrefetchesPerQuad * prefetch_step;
  }
};

// The assembly keeps the compiler from regrouping the additions, for which it lacks the registers,
// and from moving the sums about.
HWY_INLINE void add_into(IntVector& sum, IntVector term) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm volatile("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(term.raw));
#elif HWY_TARGET == HWY_SSE4
  asm volatile("paddd %1, %0" : "+x"(sum.raw) : "x"(term.raw));
#else
  sum = hn::Add(sum, term);
  settle(sum);
#endif
}

HWY_INLINE int32_t quad_at(const uint8_t* bytes) {
  int32_t quad = 0;
  std::memcpy(&quad, bytes, sizeof(quad));
  return quad;
}

HWY_INLINE IntVector repeated_quad(const uint8_t* bytes) { return hn::Set(kInts, quad_at(bytes)); }

// The even or the odd weights of each quad, as words. Arm wants all the first ones of those pairs,
// and then all the second ones.
HWY_INLINE IntVector widened_weights(IntVector quads, int half) {
  const IntVector pairs = signed_pairs(quads, half);
#if HWY_TARGET == HWY_NEON
  const int32_t order[] = {0x05040100, 0x0D0C0908, 0x07060302, 0x0F0E0B0A};
  return hn::TableLookupBytes(pairs, hn::LoadU(kInts, order));
#else
  return pairs;
#endif
}

template <TileMethod kMethod>
HWY_INLINE void multiply_into(IntVector& sum, int32_t quad, IntVector weights) {
  const IntVector factors = hn::Set(kInts, quad);
  if constexpr (kMethod == TileMethod::kSignedDot) {
    sum = add_quads<kSignedByteDot>(sum, weights, static_cast<uint32_t>(quad));
  } else if constexpr (dot_instruction(kMethod) != 0) {
    sum = add_quads<dot_instruction(kMethod)>(sum, factors, weights);
#if HWY_TARGET == HWY_NEON
  } else if constexpr (takes_words(kMethod)) {
    asm volatile("smlal %0.4s, %1.4h, %2.h[0]\nsmlal2 %0.4s, %1.8h, %2.h[1]"
                 : "+&w"(sum.raw)
                 : "w"(weights.raw), "x"(quad));
#endif
  } else {
    add_into(sum, takes_words(kMethod) ? multiply_pairs(factors, weights)
                                       : multiply_quads(factors, weights));
  }
}

template <int kRows, int kVectors>
HWY_INLINE void add_octets(const uint8_t* a, int64_t stride, const int32_t* b,
                           IntVector (&sums)[kRows][kVectors]) {
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const IntVector factors = repeated_quad(a + row * stride);
    const IntVector next_factors = repeated_quad(a + row * stride + 4);
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      add_into(sums[row][vector],
               multiply_octets(factors, hn::Load(kInts, b + vector * kLanes), next_factors,
                               hn::Load(kInts, b + kPanelWidth + vector * kLanes)));
    }
  }
}

#if HWY_TARGET == HWY_NEON
// An odd last row meets the weights twice.
template <int kRows, int kVectors>
HWY_INLINE void add_squares(const IntegerTile& tile, IntVector (&sums)[kRows][kVectors]) {
  constexpr int kPairs = (kRows + 1) / 2;
  IntVector squares[kPairs][2 * kVectors];
  SARD_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
    SARD_UNROLL for (int at = 0; at < 2 * kVectors; ++at) squares[pair][at] =
        line_of_squares(at % 2, sums[0][at / 2], sums[0][at / 2]);
  }
  const int32_t* b = tile.b;
  const int64_t stride = tile.a_stride;
  for (const uint8_t *a = tile.a, *end = a + tile.quads / 2 * 8; a < end;
       a += 8, b += 2 * kPanelWidth) {
    IntVector factors[kPairs];
    SARD_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
      factors[pair] = IntVector(vreinterpretq_s32_u8(
          vcombine_u8(vld1_u8(a + 2 * pair * stride),
                      vld1_u8(a + std::min(2 * pair + 1, kRows - 1) * stride))));
    }
    SARD_UNROLL for (int at = 0; at < 2 * kVectors; ++at) {
      const IntVector weights = hn::Load(kInts, b + at * kLanes);
      SARD_UNROLL for (int pair = 0; pair < kPairs; ++pair) squares[pair][at] =
          add_two_by_two<Signs::kRight>(squares[pair][at], factors[pair], weights);
    }
  }
  SARD_UNROLL for (int row = 0; row < kRows; ++row) {
    SARD_UNROLL for (int at = 0; at < kVectors; ++at) sums[row][at] =
        line_of_squares(row % 2, squares[row / 2][2 * at], squares[row / 2][2 * at + 1]);
  }
}
#endif

template <int kRows, int kVectors, TileMethod kMethod>
HWY_INLINE void sum_integer_tile(const IntegerTile& tile, IntVector (&sums)[kRows][kVectors]) {
  constexpr int kHalves = takes_words(kMethod) ? 2 : 1;
  constexpr bool kPrewidened = kMethod == TileMethod::kPrewidened;
  const int64_t stride = tile.a_stride;
  const uint8_t* const first = tile.a;
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) {
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      sums[row][vector] = hn::Load(kInts, tile.starts + vector * kLanes);
  }
  const int32_t* b = tile.b;
  const char* prefetch = tile.prefetch;
  const int64_t prefetch_step = tile.prefetch_step;
  const auto fetch = [&](int lines) HWY_ATTR {
    SARD_UNROLL
    for (int line = 0; line < lines; ++line, prefetch += prefetch_step)
      __builtin_prefetch(prefetch, 0, 2);
  };
  const int64_t end = 4 * tile.quads;
  int64_t at = 0;
#if HWY_TARGET == HWY_NEON
  if constexpr (kMethod == TileMethod::kMatrix) {
    add_squares(tile, sums);
    at = end / 8 * 8;
    b += at / 4 * kPanelWidth;
  }
#endif
  for (; kMethod == TileMethod::kOctets && at + 8 <= end; at += 8, b += 2 * kPanelWidth) {
    fetch(2 * kPrefetchesPerQuad);
    add_octets(first + at, stride, b, sums);
  }
#if HWY_TARGET != HWY_AVX3 && HWY_TARGET != HWY_NEON
#pragma GCC unroll 2
#endif
  for (; at < end; at += 4, b += (kPrewidened ? 2 : 1) * kPanelWidth) {
    fetch(kPrefetchesPerQuad);
    SARD_UNROLL
    for (int half = 0; half < kHalves; ++half) {
      const uint8_t* a = first + at + half * (stride / 2);
      // Otherwise each half of each row gets a register, and there are too few.
      if (kHalves == 2) asm("" : "+r"(a));
      IntVector weights[kVectors];
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        weights[vector] =
            hn::Load(kInts, b + (kPrewidened ? half * kPanelWidth : 0) + vector * kLanes);
        if (kMethod == TileMethod::kWidened)
          weights[vector] = widened_weights(weights[vector], half);
      }
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const int32_t quad = quad_at(a + row * stride);
        SARD_UNROLL
        for (int vector = 0; vector < kVectors; ++vector)
          multiply_into<kMethod>(sums[row][vector], quad, weights[vector]);
      }
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void store_tile(const IntVector (&sums)[kRows][kVectors], int32_t* results) {
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) {
    SARD_UNROLL
    for (int vector = 0; vector < kTileVectors; ++vector) {
      hn::Store(vector < kVectors ? sums[row][vector % kVectors] : hn::Zero(kInts), kInts,
                results + row * kPanelWidth + vector * kLanes);
    }
  }
}

template <int kRows, int kVectors, TileMethod kMethod>
HWY_FLATTEN void multiply_integer_tile(const IntegerTile& tile) {
  IntVector sums[kRows][kVectors];
  sum_integer_tile<kRows, kVectors, kMethod>(tile, sums);
  store_tile(sums, tile.sums);
}

// Strips whose sums go from the registers to the output.
template <int kRows, OutputForm kForm, bool kPlain, int kVectors>
HWY_NOINLINE HWY_FLATTEN void finish_vnni_strips(IntegerTile& next, const PanelWriter& panel,
                                                 int64_t first_row, int64_t strips) {
  const PanelWriter writer = panel;
  IntegerTile tile = next;
  for (; strips > 0; --strips, first_row += kRows, tile.skip_rows(kRows)) {
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) writer.prefetch_row<kForm>(first_row + row);
    IntVector sums[kRows][kVectors];
    sum_integer_tile<kRows, kVectors, TileMethod::kVnni>(tile, sums);
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      // A copy, since all the sums would leave their registers if the function captured them.
      IntVector line[kTileVectors];
      SARD_UNROLL
      for (int vector = 0; vector < kTileVectors; ++vector)
        line[vector] = sums[row][vector % kVectors];
      writer.write_row<kForm, kPlain, kVectors>(
          first_row + row, [&](int64_t lane) HWY_ATTR { return line[lane / kLanes]; });
    }
  }
  next = tile;
}

using IntegerTileFunction = void (*)(const IntegerTile&);

// Tiles are a whole panel wide, or half of one, or a vector.
inline constexpr int kIntegerWidths = kTileVectors > 2 ? 3 : 2;

template <TileMethod kMethod, int... kIndex>
constexpr auto list_integer_tiles(std::integer_sequence<int, kIndex...>) {
  return std::array<IntegerTileFunction, sizeof...(kIndex)>{
      multiply_integer_tile<kIndex / kIntegerWidths + 1, (kTileVectors >> kIndex % kIntegerWidths),
                            kMethod>...};
}

template <TileMethod kMethod>
inline constexpr auto kIntegerTiles = list_integer_tiles<kMethod>(
    std::make_integer_sequence<int, kIntegerWidths * tile_rows(kMethod)>());

HWY_INLINE int64_t tile_index(int64_t rows, int64_t columns) {
  const int narrowing = columns <= kLanes ? kIntegerWidths - 1 : columns <= kPanelWidth / 2 ? 1 : 0;
  return kIntegerWidths * (rows - 1) + narrowing;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
