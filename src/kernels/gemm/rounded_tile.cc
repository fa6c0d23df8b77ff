#include "kernels/gemm/rounded_tile.h"

#include <array>
#include <bit>
#include <utility>

#include "kernels/gemm/microkernel.h"

#define SARD_KERNEL_FILE "kernels/gemm/rounded_tile.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/float_tile-inl.h"
#include "kernels/gemm/word_dot-inl.h"
#if HWY_TARGET == HWY_NEON
#include "kernels/gemm/rounded_digits-inl.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

// Enough that two strips, between them, touch every line of the next block.
constexpr int kPrefetches = std::max<int>(1, kPairUnroll* kPanelWidth / kLineFloats / 2);

struct Grid {
  const RoundedBlock& block;
  const int64_t* taps;
  int64_t first_row;
  TileGrid tiles;  // whose `c` is at the block's first row
};

template <Instruction kInstruction, int kRows, int kVectors, Last kLast>
class Tile {
 public:
  static HWY_FLATTEN void multiply_grid(const Grid& grid) {
    const RoundedBlock& block = grid.block;
    for (int64_t strip = 0; strip < grid.tiles.strips; ++strip) {
      const int64_t first_row = grid.first_row + strip * kRows;
      const int32_t* rows[kRows];
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row) {
        rows[row] =
            block.a.data + (block.a.offsets != nullptr ? block.a.offsets[first_row + row]
                                                       : (first_row + row) * block.a_stride);
      }
      const std::byte* share = grid.tiles.prefetch + strip * grid.tiles.prefetch_stride;
      for (int64_t tile = 0; tile < grid.tiles.tiles; ++tile) {
        const int64_t offset = tile * kPanels * block.panel_stride;
        multiply(grid, rows, static_cast<const int32_t*>(grid.tiles.b) + offset, share + 4 * offset,
                 first_row, tile * kPanels * kPanelWidth);
      }
    }
  }

 private:
  using Sums = FloatVector[kRows][kVectors];

  static constexpr int kPanels = (kVectors + kTileVectors - 1) / kTileVectors;

  static HWY_INLINE IntVector load(const int32_t* row, int vector, int64_t panel_stride) {
    return hn::Load(kInts,
                    row + vector / kTileVectors * panel_stride + vector % kTileVectors * kLanes);
  }

  template <class Change>
  static HWY_INLINE void update(Sums& sums, const Change& change) {
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        sums[row][vector] = change(sums[row][vector], row, vector);
    }
  }

  static HWY_INLINE void step(const int32_t* const (&rows)[kRows], int64_t index, const int32_t* b,
                              int64_t panel_stride, Sums& sums) {
    IntVector weights[kVectors];
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector)
      weights[vector] = load(b, vector, panel_stride);
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row)
      add_pairs<kInstruction>(sums[row], hn::Set(kInts, rows[row][index]), weights, b);
  }

  static HWY_INLINE void multiply(const Grid& grid, const int32_t* const (&rows)[kRows],
                                  const int32_t* panel, const std::byte* prefetch,
                                  int64_t first_row, int64_t column) {
    const RoundedBlock& block = grid.block;
    const TileGrid& tiles = grid.tiles;
    if (tiles.addend != nullptr) {
      prefetch_tile<kRows, kVectors>(tiles.addend + first_row * tiles.addend_stride + column,
                                     tiles.addend_stride);
    }
    Sums sums;
    HWY_ALIGN float totals[kRows][kVectors][kLanes];  // of the blocks so far
    const int32_t* b = panel + kPanelWidth;
    const int64_t prefetch_step = tiles.prefetch_step;
    const int64_t* tap = grid.taps;
    int64_t index = *tap;
    int64_t scale = *tap + block.scales;
    for (bool is_first = true;; is_first = false, ++scale) {
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row) {
        SARD_UNROLL
        for (int vector = 0; vector < kVectors; ++vector) sums[row][vector] = hn::Zero(kFloats);
      }
      const int64_t end = std::min(index + block.block_pairs, *tap + block.pairs);
      do {
        if (prefetch_step != 0) {
          SARD_UNROLL
          for (int line = 0; line < kPrefetches; ++line, prefetch += prefetch_step)
            __builtin_prefetch(prefetch, 0, 2);
        }
        SARD_UNROLL
        for (int offset = 0; offset < kPairUnroll; ++offset, b += kPanelWidth)
          step(rows, index + offset, b, block.panel_stride, sums);
        index += kPairUnroll;
      } while (index < end);

      const auto value = [](FloatVector sum) HWY_ATTR {
        if constexpr (kInstruction == Instruction::kBfloat16Dot) return sum;
        return hn::ConvertTo(kFloats, hn::BitCast(kInts, sum));
      };
      const auto unit = [&](int row) HWY_ATTR {
        return hn::BitCast(kFloats, hn::Set(kInts, rows[row][scale]));
      };
      if (is_first) {
        update(sums, [&](FloatVector sum, int row, int)
                         HWY_ATTR { return hn::Mul(value(sum), unit(row)); });
      } else {
        update(sums, [&](FloatVector sum, int row, int vector) HWY_ATTR {
          return hn::MulAdd(value(sum), unit(row), hn::Load(kFloats, totals[row][vector]));
        });
      }
      if (index == *tap + block.pairs) {
        if (++tap == grid.taps + block.taps) break;
        index = *tap;
        scale = *tap + block.scales - 1;
      }
      update(sums, [&](FloatVector sum, int row, int vector) HWY_ATTR {
        hn::Store(sum, kFloats, totals[row][vector]);
        return sum;
      });
      asm volatile("" : : "r"(totals) : "memory");  // GCC would try to keep them in registers.
    }
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const FloatVector unit = hn::BitCast(kFloats, load(panel, vector, block.panel_stride));
      const FloatVector bias =
          tiles.bias != nullptr
              ? load_columns<kVectors, kLast>(tiles.bias + column, vector, tiles.last_lanes)
              : hn::Zero(kFloats);
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row)
        sums[row][vector] = hn::MulAdd(sums[row][vector], unit, bias);
    }
    finish_tile<kLast>(tiles, first_row, column, sums);
  }
};

// With AVX-512, a partial vector costs no more than a whole one.
constexpr Last kFull = HWY_TARGET == HWY_AVX3 ? Last::kPart : Last::kWhole;

template <Instruction kInstruction, Last kLast, int... kIndex>
constexpr auto list_grids(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{Tile<kInstruction, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1,
                         kLast>::multiply_grid...};
}

template <Instruction kInstruction, Last kLast>
constexpr std::array kGrids =
    list_grids<kInstruction, kLast>(std::make_integer_sequence<int, kTileRows * kTileVectors>());

template <Instruction kInstruction>
void multiply_strips(Grid grid, int64_t height) {
  TileGrid& tiles = grid.tiles;
  const int64_t rest = grid.block.columns % kPanelWidth;
  int64_t panels = grid.block.columns / kPanelWidth;
  tiles.last_lanes = kLanes;
  const auto take = [&](void (*multiply)(const Grid&), int64_t tile_panels) HWY_ATTR {
    tiles.tiles = panels / tile_panels;
    if (tiles.tiles == 0) return;
    multiply(grid);
    const int64_t done = tiles.tiles * tile_panels;
    panels -= done;
    tiles.b = static_cast<const int32_t*>(tiles.b) + done * grid.block.panel_stride;
    tiles.prefetch += 4 * done * grid.block.panel_stride;
    tiles.c += done * kPanelWidth;
    if (tiles.bias != nullptr) tiles.bias += done * kPanelWidth;
    if (tiles.addend != nullptr) tiles.addend += done * kPanelWidth;
  };
  if constexpr (kStreamsUnaided) {
    if (height == 1) take(Tile<kInstruction, 1, 2 * kTileVectors, kFull>::multiply_grid, 2);
    if (height == 2) take(Tile<kInstruction, 2, 2 * kTileVectors, kFull>::multiply_grid, 2);
  }
  take(kGrids<kInstruction, kFull>[height * kTileVectors - 1], 1);
  if (rest == 0) return;
  tiles.tiles = 1;
  tiles.last_lanes = (rest - 1) % kLanes + 1;
  const int64_t index = (height - 1) * kTileVectors + (rest - 1) / kLanes;
  (tiles.last_lanes == kLanes ? kGrids<kInstruction, kFull>
                              : kGrids<kInstruction, Last::kPart>)[index](grid);
}

template <Instruction kInstruction>
void multiply_block(const RoundedBlock& block) {
  constexpr int64_t kNoOffset = 0;
  const Strips strips(block.rows, kTileRows);
  const Activation& activation = block.epilogue.activation;
  Grid grid = {block,
               block.a.taps != nullptr ? block.a.taps : &kNoOffset,
               0,
               {.b = block.panels,
                .c = block.c,
                .c_stride = block.c_stride,
                .bias = block.epilogue.bias,
                .addend = block.epilogue.addend,
                .addend_stride = block.epilogue.addend_stride,
                .clamps = activation.kind == Activation::Kind::kClamp,
                .low = activation.alpha,
                .high = activation.beta,
                .prefetch = reinterpret_cast<const std::byte*>(block.panels)}};
  TileGrid& tiles = grid.tiles;
  if (block.prefetches && !(kStreamsUnaided && block.rows <= 2)) {
    // Here the stride is from one strip's share of a panel to the next one's.
    const int64_t prefetches = block.taps * block.pairs / kPairUnroll * kPrefetches;
    // No other strip will read the next block, which may well be another thread's.
    constexpr int64_t kNearBytes = 2048;
    tiles.prefetch += strips.count == 1
                          ? kNearBytes
                          : 4 * ceil_div(block.columns, kPanelWidth) * block.panel_stride;
    tiles.prefetch_step = ceil_div(4 * block.panel_stride, strips.count * prefetches);
    tiles.prefetch_stride = prefetches * tiles.prefetch_step;
  }
  if (strips.taller > 0) {
    tiles.strips = strips.taller;
    multiply_strips<kInstruction>(grid, strips.short_height + 1);
    grid.first_row = strips.begin(strips.taller);
    tiles.prefetch += strips.taller * tiles.prefetch_stride;
  }
  tiles.strips = strips.count - strips.taller;
  multiply_strips<kInstruction>(grid, strips.short_height);
}

}  // namespace

void multiply_rounded([[maybe_unused]] Rounding rounding, const RoundedBlock& block) {
#if HWY_TARGET == HWY_AVX3
  if (rounding == Rounding::kBfloat16) return multiply_block<Instruction::kBfloat16Dot>(block);
#elif HWY_TARGET == HWY_NEON
  if (has_cpu_features(kByteMatrix)) return digits::multiply_block(block);
#endif
  with_word_dot([&]<Instruction kInstruction>() HWY_ATTR { multiply_block<kInstruction>(block); });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void multiply_rounded(Rounding rounding, const RoundedBlock& block) {
  SARD_DISPATCH(multiply_rounded)(rounding, block);
}

}  // namespace sard::kernels
#endif
