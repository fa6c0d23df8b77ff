// Fixed-point products on Arm, whose 16-bit multiplications are no faster than floats. With i8mm,
// a word is two digits of a byte, and four products of bytes are still twice as fast.
#pragma once

#include "kernels/gemm/byte_dot-inl.h"
#include "kernels/gemm/microkernel.h"
#include "kernels/gemm/rounded_tile.h"
#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE::digits {

// The high digit is signed, and the low one is not.
enum Digit { kLow, kHigh };

constexpr int kSquares = kPanelWidth / 2;
constexpr int64_t kMostRows = 32 * kTileRows;
static_assert(kPairUnroll == kLanes);

// A digit of each of the eight words of `first`, and then of `second`.
HWY_INLINE IntVector pick(Digit digit, IntVector first, IntVector second) {
  const hn::Full128<uint8_t> tag;
  const auto low = hn::BitCast(tag, first);
  const auto high = hn::BitCast(tag, second);
  return hn::BitCast(
      kInts, digit == kLow ? hn::ConcatEven(tag, high, low) : hn::ConcatOdd(tag, high, low));
}

// The part of a panel that shares a scale. For each digit and eight terms, it has two columns in
// each vector.
struct Weights {
  HWY_INLINE void read(const int32_t* b, int64_t pairs) {
    steps = pairs / kPairUnroll;
    for (int64_t step = 0; step < steps; ++step, b += kPairUnroll * kPanelWidth) {
      for (int vector = 0; vector < kTileVectors; ++vector) {
        int32_t rows[kPairUnroll * kLanes];
        SARD_UNROLL for (int pair = 0; pair < kPairUnroll; ++pair) hn::StoreU(
            hn::Load(kInts, b + pair * kPanelWidth + vector * kLanes), kInts, rows + pair * kLanes);
        IntVector columns[kLanes];
        hn::LoadInterleaved4(kInts, rows, columns[0], columns[1], columns[2], columns[3]);
        for (const Digit digit : {kLow, kHigh}) {
          hn::Store(pick(digit, columns[0], columns[1]), kInts, vectors[digit][step][2 * vector]);
          hn::Store(pick(digit, columns[2], columns[3]), kInts,
                    vectors[digit][step][2 * vector + 1]);
        }
      }
    }
  }

  int64_t steps;
  HWY_ALIGN int32_t vectors[2][kScaleBlock / 2 / kPairUnroll][kSquares][kLanes];
};

template <int kPairs>
class Tile {
 public:
  // Adds the rows' products, times their scales, to `totals`.
  static HWY_FLATTEN void multiply(const int32_t* const* rows, int64_t first, int64_t scale,
                                   const Weights& weights, float* totals) {
    Squares squares;
    update(squares, [](IntVector) HWY_ATTR { return hn::Zero(kInts); });
    // Horner's rule. The sums may wrap around on the way, since the last ones fit. The instruction
    // has its unsigned side on the left, so at first the squares are transposed.
    add<kHigh, kHigh>(rows, first, weights, squares);
    update(squares, [](IntVector sums) HWY_ATTR { return hn::ShiftLeft<8>(sums); });
    add<kHigh, kLow>(rows, first, weights, squares);
    update(squares, [](IntVector sums) HWY_ATTR {
      return hn::InterleaveLower(kInts, sums, hn::ConcatUpperUpper(kInts, sums, sums));
    });
    add<kLow, kHigh>(rows, first, weights, squares);
    update(squares, [](IntVector sums) HWY_ATTR { return hn::ShiftLeft<8>(sums); });
    add<kLow, kLow>(rows, first, weights, squares);
    SARD_UNROLL for (int row = 0; row < 2 * kPairs; ++row) {
      const FloatVector unit = hn::BitCast(kFloats, hn::Set(kInts, rows[row][scale]));
      SARD_UNROLL for (int at = 0; at < kTileVectors; ++at, totals += kLanes) {
        const IntVector sums =
            line_of_squares(row % 2, squares[row / 2][2 * at], squares[row / 2][2 * at + 1]);
        hn::Store(hn::MulAdd(hn::ConvertTo(kFloats, sums), unit, hn::Load(kFloats, totals)),
                  kFloats, totals);
      }
    }
  }

 private:
  using Squares = IntVector[kPairs][kSquares];

  template <class Change>
  static HWY_INLINE void update(Squares& squares, const Change& change) {
    SARD_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
      SARD_UNROLL for (int at = 0; at < kSquares; ++at) squares[pair][at] =
          change(squares[pair][at]);
    }
  }

  template <Digit kOfRows, Digit kOfColumns>
  static HWY_INLINE void add(const int32_t* const* rows, int64_t index, const Weights& weights,
                             Squares& squares) {
    constexpr Signs kSigns = kOfRows != kOfColumns ? Signs::kRight
                             : kOfRows == kHigh    ? Signs::kBoth
                                                   : Signs::kNeither;
    for (int64_t step = 0; step < weights.steps; ++step, index += kPairUnroll) {
      IntVector factors[kPairs];
      SARD_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
        factors[pair] = pick(kOfRows, hn::LoadU(kInts, rows[2 * pair] + index),
                             hn::LoadU(kInts, rows[2 * pair + 1] + index));
      }
      SARD_UNROLL for (int at = 0; at < kSquares; ++at) {
        const IntVector columns = hn::Load(kInts, weights.vectors[kOfColumns][step][at]);
        SARD_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
          squares[pair][at] =
              kOfRows == kHigh ? add_two_by_two<kSigns>(squares[pair][at], columns, factors[pair])
                               : add_two_by_two<kSigns>(squares[pair][at], factors[pair], columns);
        }
      }
    }
  }
};

inline void write_row(const RoundedBlock& block, const int32_t* units, int64_t row, int64_t column,
                      const float* totals) {
  const Epilogue epilogue = block.epilogue.from(row, column);
  const int64_t columns = std::min(kPanelWidth, block.columns - column);
  for (int64_t at = 0; at < columns; at += kLanes) {
    const int64_t count = std::min(kLanes, columns - at);
    FloatVector sum = hn::MulAdd(
        hn::Load(kFloats, totals + at), hn::BitCast(kFloats, hn::Load(kInts, units + at)),
        epilogue.bias != nullptr ? load_up_to(epilogue.bias + at, count) : splat(0));
    if (epilogue.addend != nullptr) sum += load_up_to(epilogue.addend + at, count);
    if (epilogue.activation.kind == Activation::Kind::kClamp)
      sum = clamp(sum, splat(epilogue.activation.alpha), splat(epilogue.activation.beta));
    store_up_to(sum, block.c + row * block.c_stride + column + at, count);
  }
}

inline void multiply_panel(const RoundedBlock& block, int64_t first_row, int64_t count,
                           int64_t column) {
  constexpr std::array kTiles = {Tile<1>::multiply, Tile<2>::multiply, Tile<3>::multiply};
  const int32_t* rows[kMostRows];  // An odd last one is there twice.
  for (int64_t at = 0; at < round_up(count, 2); ++at) {
    const int64_t row = first_row + std::min(at, count - 1);
    rows[at] =
        block.a.data + (block.a.offsets != nullptr ? block.a.offsets[row] : row * block.a_stride);
  }
  HWY_ALIGN float totals[kMostRows * kPanelWidth];
  std::fill_n(totals, round_up(count, 2) * kPanelWidth, 0.0F);
  const int32_t* const units = block.panels + column / kPanelWidth * block.panel_stride;
  const int32_t* b = units + kPanelWidth;
  for (int64_t tap = 0; tap < block.taps; ++tap) {
    const int64_t start = block.a.taps != nullptr ? block.a.taps[tap] : 0;
    int64_t scale = start + block.scales;
    for (int64_t done = 0; done < block.pairs; done += block.block_pairs, ++scale) {
      const int64_t pairs = std::min(block.block_pairs, block.pairs - done);
      Weights weights;
      weights.read(b, pairs);
      b += pairs * kPanelWidth;
      for (int64_t row = 0; row < count; row += kTileRows) {
        kTiles[(std::min<int64_t>(count - row, kTileRows) - 1) / 2](
            rows + row, start + done, scale, weights, totals + row * kPanelWidth);
      }
    }
  }
  for (int64_t row = 0; row < count; ++row)
    write_row(block, units, first_row + row, column, totals + row * kPanelWidth);
}

inline void multiply_block(const RoundedBlock& block) {
  for (int64_t row = 0; row < block.rows; row += kMostRows) {
    for (int64_t column = 0; column < block.columns; column += kPanelWidth)
      multiply_panel(block, row, std::min(kMostRows, block.rows - row), column);
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE::digits
HWY_AFTER_NAMESPACE();
